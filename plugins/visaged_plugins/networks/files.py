"""Published model files: from the operator's folder, or downloaded once. Always checked by hash."""

import hashlib
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from visaged.errors import ModelError
from visaged.files import atomic_write
from visaged.plugins import ModelContext, Progress

_HUB = "https://huggingface.co"
_RETRY_MINUTES = 10  # after an optional file's download fails, so that not every command waits for it


@dataclass(frozen=True)
class ModelFile:
    url: str
    sha256: str
    size: int  # in bytes
    optional: bool = False  # the engine works without it

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def read(self, context: ModelContext) -> bytes:
        path = (context.models or context.cache / "models") / self.name
        if not path.exists():
            if context.models:
                raise self._unavailable(f"{context.models} holds no {self.name}", path.parent)
            (self._try_download if self.optional else self._download)(path, context.progress)
        try:
            content = path.read_bytes()
        except OSError as error:
            raise self._unavailable(f"{path}: {error.strerror}", path.parent) from None
        if hashlib.sha256(content).hexdigest() != self.sha256:
            cause = f"{path} is damaged (its SHA-256 is not the published one); delete it"
            raise self._unavailable(cause, path.parent)
        return content

    def _try_download(self, path: Path, progress: Progress) -> None:
        note = path.with_suffix(".failed")
        with suppress(OSError):
            if 0 <= time.time() - note.stat().st_mtime < 60 * _RETRY_MINUTES:
                raise ModelError(note.read_text())
        try:
            self._download(path, progress)
        except ModelError as error:
            with suppress(OSError), atomic_write(note) as file:
                file.write(f"{error}. The download is not tried again for {_RETRY_MINUTES} minutes".encode())
            raise
        note.unlink(missing_ok=True)

    def _download(self, path: Path, progress: Progress) -> None:
        from visaged_plugins.networks.download import download  # httpx is slow to import

        url = self.url.replace(_HUB, os.environ.get("HF_ENDPOINT", _HUB).rstrip("/"))
        try:
            content = download(
                url,
                self.size,
                lambda done: progress(f"Downloading {self.name}", done, self.size),
                not self.optional,
            )
            if hashlib.sha256(content).hexdigest() != self.sha256:
                raise ModelError("the download is damaged (its SHA-256 is not the published one)")
            with atomic_write(path) as file:
                file.write(content)
        except (ModelError, OSError) as error:
            raise self._unavailable(str(error), path.parent) from None

    def _unavailable(self, cause: str, folder: Path) -> ModelError:
        if self.optional:
            return ModelError(f"{cause}. Put {self.url} in {folder}")
        return ModelError(
            f"{cause}. Put {YUNET.url} and {SFACE.url} in a folder and name it with --models, "
            "or choose --engine classic, which needs no download"
        )


YUNET = ModelFile(
    f"{_HUB}/opencv/face_detection_yunet/resolve/main/face_detection_yunet_2023mar_int8bq.onnx",
    "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
    122_489,
)
SFACE = ModelFile(
    f"{_HUB}/opencv/face_recognition_sface/resolve/main/face_recognition_sface_2021dec_int8bq.onnx",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
    10_667_852,
)
YOLOX = ModelFile(
    "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_nano.onnx",
    "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
    3_659_407,
    optional=True,
)
MINIFASNET = ModelFile(
    "https://github.com/yakhyo/face-anti-spoofing/releases/download/weights/MiniFASNetV2.onnx",
    "b32929adc2d9c34b9486f8c4c7bc97c1b69bc0ea9befefc380e4faae4e463907",
    1_743_581,
    optional=True,
)
