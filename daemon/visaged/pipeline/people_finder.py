"""Finds the people in a camera's pictures: by their faces, and by their bodies where faces leave a doubt."""

import math
from dataclasses import replace

from visaged.capture.picture import VideoPicture
from visaged.detection.bodies import bodies_in, find_bodies, head_of
from visaged.detection.face_finder import FaceFinder
from visaged.detection.liveness import surroundings_of
from visaged.detection.mounting import Mounting
from visaged.engine import Engine
from visaged.plugins import BodyDetector
from visaged.records import Body, Box, Face
from visaged.stats import PipelineStats
from visaged.tracking.decoys import close_region, is_animal, is_on_a_chest
from visaged.tracking.tracker import Track, Tracker

# A body's head, in shares of `min_face`.
_FOLLOWED_FROM, _NEAR = 0.7, 0.9
_NEW_BODY_SCORE, _SURE_BODY_SCORE = 0.45, 0.55
_FRUITLESS_PAUSE = 0.7  # seconds between looks at movement that has proved to be far off, or no one's
_ANIMAL_LASTS = 2.0  # seconds, since a track may pass from a pet to its owner


class PeopleFinder:
    def __init__(self, engine: Engine, faces: FaceFinder, mounting: Mounting, stats: PipelineStats) -> None:
        self.tracker = Tracker()
        self._engine, self._faces, self._mounting, self._stats = engine, faces, mounting, stats
        self._analysed = self._sought_bodies = -math.inf
        self._found_no_one = False

    def update(self, picture: VideoPicture, search_interval: float) -> list[Track]:
        time, tracker, detector = picture.time, self.tracker, self._engine.bodies
        # A face that was missed twice is left for the search to find.
        expected = [
            (track.expected(time), track.face.roll)
            for track in tracker.tracks
            if track.face and (track.face_seen >= self._analysed or track.missing_since == self._analysed)
        ]
        known = {track: track.extent(time) for track in tracker.tracks}
        faces = self._faces.faces(picture, expected, search_interval)
        tracker.see_faces([self._with_surroundings(picture, face) for face in faces], time)
        if detector and not picture.damaged:
            with self._stats.timing("bodies"):
                self._see_bodies(picture, self._body_regions(time, known, search_interval), detector)
                self._find_animals(picture, detector)
        for track in tracker.tracks:
            track.was_there |= track not in known and time - self._faces.lit_since < 1
        tracker.end_picture(time, sought_bodies=self._sought_bodies == time or picture.damaged)
        self._analysed = time
        return tracker.tracks

    def _with_surroundings(self, picture: VideoPicture, face: Face) -> Face:
        if self._engine.liveness is None or face.flaw or picture.is_grey:
            return face
        return replace(face, surroundings=surroundings_of(picture, face, self._engine.liveness))

    def _body_regions(self, time: float, known: dict[Track, Box], search_interval: float) -> list[Box]:
        """Around whoever is new or shows no face, and wherever something moves that is no one known."""
        change, tracks, waited = self._faces.change, self.tracker.tracks, time - self._sought_bodies
        showing = [track for track in tracks if track.face_seen == time]
        if showing and waited < 0.9 * search_interval and all(track in known for track in showing):
            return []
        regions = [track.extent(time) for track in tracks if track not in showing or track not in known]
        if change and (regions or not self._found_no_one or waited > _FRUITLESS_PAUSE):
            regions += change.beyond(list(known.values()))
        return regions

    def _see_bodies(self, picture: VideoPicture, regions: list[Box], detector: BodyDetector) -> None:
        time, tracker, min_face = picture.time, self.tracker, self._faces.min_face
        if regions:
            bodies = find_bodies(picture, regions, min_face, detector, self._mounting.roll(picture.tilt))
            people = [
                each for each in bodies if not each.animal and self._faces.watches(picture, head_of(each))
            ]
            tracker.see_bodies(people, time, self._is_worth_following)
            self._sought_bodies, self._found_no_one = (
                time,
                all(each.body_seen < time for each in tracker.tracks),
            )
        for track in tracker.tracks:
            is_sure = track.body and track.body_seen == time and track.body.score >= _SURE_BODY_SCORE
            track.is_surely_near = bool(is_sure) and track.box.side >= _NEAR * min_face
            if regions and track.face_seen == time:
                track.is_worn = is_on_a_chest(track, tracker.tracks)

    def _find_animals(self, picture: VideoPicture, detector: BodyDetector) -> None:
        """Looks closely, once, at each track that is about to count with no certain face."""
        for track in self.tracker.tracks:
            is_near = track.is_surely_near or (track.shown_face and track.shown_face.flaw != "small")
            is_due = track.vetted is None or (track.is_animal and picture.time - track.vetted > _ANIMAL_LASTS)
            if track.has_certain_face and track.body_seen == picture.time:
                track.is_animal, track.vetted = False, picture.time
            elif track.seen == picture.time and is_near and is_due:
                close = bodies_in(picture, close_region(track), detector, self._mounting.roll(picture.tilt))
                track.is_animal, track.vetted = is_animal(track, close), picture.time

    def _is_worth_following(self, body: Body) -> bool:
        return body.score >= _NEW_BODY_SCORE and head_of(body).side >= _FOLLOWED_FROM * self._faces.min_face
