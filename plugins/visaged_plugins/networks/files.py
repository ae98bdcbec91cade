"""Published model files: from the operator's folder, or downloaded once. Always checked by hash."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from visaged.errors import ModelError
from visaged.files import atomic_write
from visaged.plugins import ModelContext, Progress

_HUB = "https://huggingface.co"


@dataclass(frozen=True)
class ModelFile:
    url: str
    sha256: str
    size: int  # in bytes

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def read(self, context: ModelContext) -> bytes:
        path = (context.models or context.cache / "models") / self.name
        if not path.exists():
            if context.models:
                raise self._unavailable(f"{context.models} holds no {self.name}")
            self._download(path, context.progress)
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise self._unavailable(f"{path} is damaged (its SHA-256 is not the published one); delete it")
        return content

    def _download(self, path: Path, progress: Progress) -> None:
        from visaged_plugins.networks.download import download  # httpx is slow to import

        url = self.url.replace(_HUB, os.environ.get("HF_ENDPOINT", _HUB).rstrip("/"))
        try:
            content = download(
                url, self.size, lambda done: progress(f"Downloading {self.name}", done, self.size)
            )
        except ModelError as error:
            raise self._unavailable(str(error)) from None
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise self._unavailable("the download is damaged (its SHA-256 is not the published one)")
        with atomic_write(path) as file:
            file.write(content)

    def _unavailable(self, cause: str) -> ModelError:
        urls = " and ".join(dict.fromkeys([YUNET.url, SFACE.url, self.url]))
        return ModelError(
            f"{cause}. Put {urls} in a folder and name it with --models, "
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
