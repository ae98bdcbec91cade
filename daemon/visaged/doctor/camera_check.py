"""Watches one camera's streams, and says what they are and what to improve."""

from concurrent.futures import ThreadPoolExecutor
from statistics import median
from threading import Event

from visaged.capture.picture import VideoPicture
from visaged.doctor.finding import Finding
from visaged.doctor.stream_probe import StreamProbe, face_advice, probe_stream, stream_advice
from visaged.engine import Engine
from visaged.faults import EXPLANATIONS
from visaged.settings.camera import CameraSettings
from visaged.settings.root import Settings
from visaged.supervisor.regions import DrawnRegions


class CameraCheck:
    def __init__(
        self,
        camera: CameraSettings,
        settings: Settings,
        seconds: float,
        engine: Engine | None,
        abandoned: Event,
    ) -> None:
        self.picture: VideoPicture | None = None  # once it has run with an engine
        self._camera, self._settings, self._seconds = camera, settings, seconds
        self._engine, self._abandoned = engine, abandoned

    def run(self, finding: Finding) -> None:
        recognition = self._settings.recognition
        camera = DrawnRegions(self._settings.data_dir).applied_to(self._camera)
        with ThreadPoolExecutor(1) as pool:
            second = camera.substream and pool.submit(
                probe_stream, camera, self._seconds, recognition, None, self._abandoned, True
            )
            main = probe_stream(camera, self._seconds, recognition, self._engine, self._abandoned)
        self.picture = main.picture
        finding.summary, finding.facts = _described(main), _facts(main)
        small = None
        if second and (failure := second.exception()):
            finding.ok = False
            finding.summary += f"; its substream fails: {failure}"
        elif second:
            small = second.result()
            finding.summary += f"; substream {_described(small)}"
            finding.facts["substream"] = _facts(small)
            if main.shows_another_view(small):
                main.faults.append("substream_differs")
        finding.ok &= not main.faults
        finding.facts["faults"] = main.faults
        finding.advice = [EXPLANATIONS[fault] for fault in main.faults]
        finding.advice += stream_advice(main, small, recognition)
        if self._engine:
            finding.advice += face_advice(main, recognition)


def _described(stream: StreamProbe) -> str:
    interval, sizes = stream.keyframe_interval, stream.face_sizes
    keyframes = f"every {interval:.1f} s" if interval else f"at most once in {stream.seconds:.0f} s"
    faces = f", faces of {min(sizes):.0f} to {max(sizes):.0f} px" if sizes else ""
    return (
        f"{stream.codec} {stream.width}x{stream.height}, {stream.rate:.0f} fps, a keyframe {keyframes}{faces}"
    )


def _facts(stream: StreamProbe) -> dict[str, object]:
    sizes = stream.face_sizes
    return {
        "codec": stream.codec,
        "size": [stream.width, stream.height],
        "fps": round(stream.rate, 1),
        "keyframe_interval": stream.keyframe_interval and round(stream.keyframe_interval, 2),
        "face_sizes": {pick.__name__: round(pick(sizes)) for pick in (min, median, max)} if sizes else None,
    }
