"""Finds the faces in a camera's pictures: known ones where they are expected, new ones where things move."""

import math
from collections.abc import Sequence

from visaged.capture.motion import Change, Motion
from visaged.capture.picture import VideoPicture
from visaged.detection.alignment import roll_of
from visaged.detection.faces import (
    SURE_SCORE,
    distinct,
    follow,
    is_distorted,
    roll_to_follow,
    search,
    upright,
)
from visaged.detection.mounting import Mounting
from visaged.detection.quality import assess
from visaged.plugins import Detector
from visaged.records import Box, Detection, Face
from visaged.settings.recognition import Polygon
from visaged.stats import PipelineStats

MAX_FACES = 32  # in one picture; the largest are kept
_GREY_HANDICAP = 1.5  # without colour, the detector needs a face this much larger
_NEARLY = 0.85  # of `min_face`: from here a face is followed, so as to be ready when it is large enough
_SAME_FACE_OVERLAP = 0.3
_CHEAP_SEARCH = 600  # in areas of the smallest face
_TURNED_HANDICAP = 1.5  # a search at another turn is coarser, since it nearly always finds nothing
_TELLING_SCORE = 0.7  # the proportions of a less sure face say nothing of the camera

Expected = tuple[Box, float]  # where a known face should be, and its roll


class FaceFinder:
    def __init__(
        self,
        detector: Detector,
        min_face: float,
        zones: Sequence[Polygon],
        masks: Sequence[Polygon],
        mounting: Mounting,
        stats: PipelineStats,
    ) -> None:
        self._mounting = mounting
        self.min_face = min_face
        self._detector = detector
        self._outlines = zones, masks
        self.stats = stats
        self._motion: Motion | None = None
        self._searched = self._searched_finely = -math.inf
        self.change: Change | None = None  # if the latest picture was searched
        self.lit_since = -math.inf  # when the whole scene was last new, as at the start or at dawn
        self.has_motion = False  # whether the last search saw a change as large as a person

    def notices(self, picture: VideoPicture, accepting: bool = False) -> bool:
        """Whether a change may be someone. If so it stays new, for `faces` to search, unless `accepting`."""
        was_seen = self.lit_since > -math.inf
        motion, change = self._compare(picture)
        # New light may reveal someone whose face does not show.
        someone = change.is_large or (was_seen and change.light is not None)
        someone = someone or bool(self._rough_faces(picture, motion, change, self.min_face))
        if accepting or not someone:
            motion.accept(change)
        return someone

    def faces(
        self, picture: VideoPicture, expected: Sequence[Expected], search_interval: float
    ) -> list[Face]:
        usual, movement, self.change = self._mounting.roll(picture.tilt), 0.0, None
        with self.stats.timing("detect"):
            followed = (
                follow(picture, box, self._detector, roll_to_follow(roll, usual)) for box, roll in expected
            )
            found = distinct(filter(None, followed))
        if not expected or picture.time - self._searched >= 0.9 * search_interval:
            motion, change = self._compare(picture)
            self.change, self.has_motion = change, change.is_large
            movement = min(picture.time - self._searched, search_interval) if change.is_large else 0
            self._searched = picture.time
            min_face = self._sought_face(picture, change, search_interval)
            if min_face == self.min_face:
                self._searched_finely = picture.time
                motion.accept(change)
            new = [
                box
                for box in self._rough_faces(picture, motion, change, min_face)
                if all(box.overlap(each.box) < _SAME_FACE_OVERLAP for each in found)
            ]
            room = max(0, MAX_FACES - len(found))
            self.stats.counts["shed_faces"] += len(new[room:])
            with self.stats.timing("detect"):
                fresh = list(
                    filter(None, (upright(picture, box, self._detector, usual) for box in new[:room]))
                )
                if movement and not any(each.score >= SURE_SCORE for each in (*found, *fresh)):
                    fresh += self._turned_faces(picture, change, usual)
            for each in fresh:
                if each.score >= SURE_SCORE:
                    self._mounting.note_roll(roll_of(each.landmarks))
            found = distinct([*found, *fresh])
        motion = self._motion_for(picture)
        with self.stats.timing("align"):
            faces = [self._assess(picture, each) for each in found if motion.watches(each.box)]
        self._mounting.note_faces(faces, movement)
        self.stats.face_sizes += [face.box.side for face in faces]
        self.stats.rejected.update(face.flaw for face in faces if face.flaw)
        return [face for face in faces if face.box.side >= _NEARLY**2 * self.min_face]

    def watches(self, picture: VideoPicture, head: Box) -> bool:
        return self._motion_for(picture).watches(head)

    def _turned_faces(self, picture: VideoPicture, change: Change, usual: float) -> list[Detection]:
        """The sure faces at another quarter turn, in case the camera is mounted sideways or upside down."""
        if (turn := self._mounting.turn_to_try()) is None:
            return []
        roll, smallest = usual + turn, _TURNED_HANDICAP * self.min_face
        rough = [
            each
            for region in change.regions
            for each in search(picture, region, smallest, self._detector, roll)
        ]
        close = (upright(picture, each.box, self._detector, roll) for each in rough[:MAX_FACES])
        return [each for each in close if each and each.score >= SURE_SCORE]

    def _assess(self, picture: VideoPicture, found: Detection) -> Face:
        distorted = is_distorted(picture, found, self._detector)
        if found.score >= _TELLING_SCORE:
            self._mounting.note_proportions(distorted)
        return assess(
            picture, found, self.min_face, distorted or self._mounting.is_distorted, picture.damaged
        )

    def _sought_face(self, picture: VideoPicture, change: Change, search_interval: float) -> float:
        """Small faces cost most and move slowly, so a large region is searched for them half as often."""
        costly = sum(region.area for region in change.regions) > _CHEAP_SEARCH * self.min_face**2
        overdue = picture.time - self._searched_finely > min(1 - search_interval, 1.5 * search_interval)
        return 2 * self.min_face if costly and not overdue else self.min_face

    def _motion_for(self, picture: VideoPicture) -> Motion:
        if self._motion is None or self._motion.bounds != picture.bounds:
            self._motion = Motion(picture.bounds, self.min_face, *self._outlines)
        return self._motion

    def _compare(self, picture: VideoPicture) -> tuple[Motion, Change]:
        with self.stats.timing("motion"):
            motion = self._motion_for(picture)
            change = motion.compare(picture)
        if change.light is not None:
            self.lit_since = picture.time
        return motion, change

    def _rough_faces(
        self, picture: VideoPicture, motion: Motion, change: Change, min_face: float
    ) -> list[Box]:
        """The faces where something changed, largest first."""
        with self.stats.timing("detect"):
            regions = change.regions
            smallest = min_face / _GREY_HANDICAP if regions and picture.is_grey else min_face
            roll = self._mounting.roll(picture.tilt)
            found = distinct(
                each for region in regions for each in search(picture, region, smallest, self._detector, roll)
            )
        boxes = sorted((each.box for each in found if motion.watches(each.box)), key=lambda box: -box.area)
        small = [box.side for box in boxes if box.side < _NEARLY * self.min_face]
        self.stats.face_sizes += small
        self.stats.rejected.update("small" for _ in small)
        return boxes[: len(boxes) - len(small)]
