"""One connection of one camera, from packets to events."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from visaged.capture.gate import DecodeGate
from visaged.capture.picture import VideoPicture
from visaged.capture.substream import SubstreamCheck
from visaged.detection.face_finder import FaceFinder
from visaged.detection.mounting import Mounting
from visaged.engine import Engine
from visaged.events import Outcome
from visaged.faults import CameraFault
from visaged.pipeline.people_finder import PeopleFinder
from visaged.recognition.emd import solver
from visaged.recognition.gallery_index import GalleryIndex
from visaged.recognition.site import Neighbours
from visaged.records import Box, Face, Flaw, Floats, Packet, Picture
from visaged.settings.recognition import Polygon, RecognitionSettings
from visaged.stats import PipelineStats
from visaged.tracking.tracker import Track, Tracker
from visaged.visits.matching import Matcher
from visaged.visits.open_visits import OpenVisits, VisitRules
from visaged.visits.verdict import Judge, judge
from visaged.visits.visit import Report, Visit
from visaged.visits.visit_tracker import VisitTracker

_FEW_PEOPLE = 2
_SUBSTREAM_INTERVAL = 0.8  # seconds, so that whatever is in view for one is seen


class Mark(NamedTuple):
    box: Box
    name: str | None
    outcome: Outcome
    flaw: Flaw | None


class Scene(NamedTuple):
    picture: Picture
    marks: list[Mark]


class Pipeline:
    """Not thread-safe. Feed it packets in the order of their arrival."""

    def __init__(
        self,
        camera_id: str,
        engine: Engine,
        gallery_index: GalleryIndex,
        settings: RecognitionSettings,
        zones: Sequence[Polygon] = (),
        masks: Sequence[Polygon] = (),
        stats: PipelineStats | None = None,
        rules: VisitRules | None = None,
        judge: Judge = judge,
        mounting: Mounting | None = None,
        neighbours: Neighbours | None = None,
    ) -> None:
        if gallery_index.people:
            solver()  # now, and not while the first visitor waits
        self.stats = stats or PipelineStats()
        self.pace = 1.0  # above 1, it stretches the time between analysed pictures
        self._engine = engine
        self._settings = settings
        self._outlines = zones, masks
        self.mounting = mounting or Mounting()
        self._face_finder = FaceFinder(
            engine.detector, settings.min_face, zones, masks, self.mounting, self.stats
        )
        self._gate = DecodeGate(self._notices, self._search_interval, self.stats)
        self._substream: tuple[object, DecodeGate, FaceFinder] | None = None
        self._substream_check = SubstreamCheck()
        self._people = PeopleFinder(engine, self._face_finder, self.mounting, self.stats)
        self.neighbours = neighbours or Neighbours()
        self._open_visits = OpenVisits(
            camera_id, Matcher(gallery_index, self.neighbours), rules or VisitRules(settings.visit_gap)
        )
        self._visits = VisitTracker(self._open_visits, self._embed, self._liveness, self.stats, judge)
        self._reports: list[Report] = []

    def feed(self, packet: Packet) -> list[Report]:
        self._analyse(self._gate.feed(packet))
        self._reports += self._visits.expire(self._gate.examined)
        return self._take_reports()

    def feed_substream(self, packet: Packet) -> list[Report]:
        """Lets a small second stream say whether the main one needs decoding."""
        if self._substream is None or self._substream[0] is not packet.codec:
            face_finder = FaceFinder(
                self._engine.detector,
                self._settings.min_face,
                *self._outlines,
                self.mounting,
                PipelineStats(),
            )
            gate = DecodeGate(
                lambda picture: self._has_motion(face_finder, picture), _SUBSTREAM_INTERVAL, self.stats
            )
            if not packet.codec.is_open:
                packet.codec.options["skip_loop_filter"] = "all"  # change shows without deblocking
            self._substream, self._substream_check = (packet.codec, gate, face_finder), SubstreamCheck()
            self._analyse(self._gate.wake())  # the main stream must cover the time without a substream
        _, gate, face_finder = self._substream
        for picture in gate.feed(packet):
            if self._has_motion(face_finder, picture):
                gate.stay_awake()
                self._analyse(self._gate.wake())
        return self._take_reports()

    def adopt(self, gallery_index: GalleryIndex) -> list[Report]:
        self._reports += self._visits.adopt(gallery_index)
        self._analyse(self._gate.wake() if self._people.tracker.tracks else ())
        return self._take_reports()

    def skip(self) -> None:
        """Packets were dropped."""
        self._analyse(self._gate.skip())

    def change_codec(self) -> None:
        """The packets that follow have a codec of their own. Tracks and visits go on."""
        self._analyse(self._gate.finish())
        self.skip()

    def close(self) -> list[Report]:
        self._analyse(self._gate.finish())
        self._reports += self._visits.close()
        return self._take_reports()

    def scene(self) -> Scene | None:
        """The newest picture, decoded on demand."""
        self._analyse(self._gate.catch_up())
        picture = self._gate.newest
        return Scene(picture, self.marks(picture.time)) if picture else None

    def marks(self, time: float) -> list[Mark]:
        return [
            self._mark(track, time) for track in self._people.tracker.tracks if track.missing_since is None
        ]

    @property
    def newest(self) -> VideoPicture | None:
        """The latest picture that happens to be decoded."""
        return self._gate.newest

    @property
    def open_visits(self) -> list[Visit]:
        """Announced or not."""
        return list(self._open_visits)

    @property
    def faults(self) -> list[CameraFault]:
        faults = self.mounting.faults
        return [*faults, "substream_differs"] if self._substream_check.differs else faults

    @property
    def asleep(self) -> bool:
        return self._gate.asleep

    @property
    def _search_interval(self) -> float:
        return 2 * self.pace / self._settings.rate

    def _analyse(self, pictures: Iterable[VideoPicture]) -> None:
        for picture in pictures:
            self.stats.counts["analysed"] += 1
            time = picture.time
            if self._gate.unexamined > self._settings.visit_gap:  # a recording can pause
                self._reports += self._visits.close()
                self._people.tracker = Tracker()
            tracks = self._people.update(picture, self._search_interval)
            self._reports += self._visits.observe(tracks, picture, time, picture.clock)
            lively = any(track.missing_since or self._visits.is_lively(track) for track in tracks)
            if lively or self._face_finder.has_motion:
                self._gate.stay_awake()
            # Someone may pass in half a second, so a lone new face is sampled twice as often.
            eager = len(tracks) <= _FEW_PEOPLE and any(map(self._visits.is_fresh, tracks))
            self._gate.interval = self._search_interval / (4 if eager else 2 if lively else 1)

    def _notices(self, picture: VideoPicture) -> bool:
        someone = self._face_finder.notices(picture)
        if not someone:
            self._visits.linger(picture.time, picture.clock)
        return someone

    def _has_motion(self, face_finder: FaceFinder, picture: VideoPicture) -> bool:
        main = self._gate.newest
        if main is None:
            return False
        face_finder.min_face = max(5, self._settings.min_face * picture.bounds.height / main.bounds.height)
        if picture.damaged:
            return False  # a damaged picture shows neither motion nor stillness
        self._substream_check.compare(main, picture)
        if self._substream_check.differs:
            return False
        has_motion = face_finder.notices(picture, accepting=True)
        face_finder.stats.take()  # the faces in a substream are of the wrong size for the metrics
        if not has_motion and self._substream_check.agrees:
            self._gate.report_idle()
        return has_motion

    def _embed(self, face: Face) -> Floats:
        self.stats.counts["embedded"] += 1
        with self.stats.timing("embed"):
            return self._engine.extractor.extract(face.crop)

    def _liveness(self, face: Face) -> float:
        assert self._engine.liveness and face.surroundings is not None
        with self.stats.timing("liveness"):
            return self._engine.liveness.score(face.surroundings)

    def _mark(self, track: Track, time: float) -> Mark:
        visit = self._visits.of(track)
        name = visit.person.name if visit and visit.person else None
        face, body = track.shown_face, track.expected_body(time)
        box = body.box if body and not face else track.expected(time)
        return Mark(box, name, visit.outcome if visit else "unclear", face.flaw if face else None)

    def _take_reports(self) -> list[Report]:
        reports, self._reports = self._reports, []
        return reports
