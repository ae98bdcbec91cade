"""Published model files: from the operator's folder, or downloaded once. Always checked by hash."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from visaged.errors import ModelError
from visaged.plugins import ModelContext, Progress


@dataclass(frozen=True)
class ModelFile:
    repository: str
    name: str
    sha256: str
    size: int

    @property
    def url(self) -> str:
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        return f"{hub}/{self.repository}/resolve/main/{self.name}"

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
        import httpx

        content = bytearray()
        try:
            with httpx.stream("GET", self.url, follow_redirects=True, timeout=30) as response:
                if response.is_error:
                    raise self._unavailable(f"the download was refused with HTTP {response.status_code}")
                for chunk in response.iter_bytes():
                    content += chunk
                    progress(f"Downloading {self.name}", len(content), self.size)
                    if len(content) > self.size:
                        break
        except httpx.HTTPError as error:
            raise self._unavailable(f"the download failed ({error})") from None
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise self._unavailable("the download is damaged (its SHA-256 is not the published one)")
        with appearing_whole(path) as draft:
            draft.write_bytes(content)

    def _unavailable(self, cause: str) -> ModelError:
        return ModelError(
            f"{cause}. Put {YUNET.url} and {SFACE.url} in a folder and name it with --models, "
            "or choose --engine classic, which needs no download"
        )


YUNET = ModelFile(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar_int8bq.onnx",
    "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
    122_489,
)
SFACE = ModelFile(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec_int8bq.onnx",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
    10_667_852,
)


@contextmanager
def appearing_whole(path: Path) -> Iterator[Path]:
    """A draft that becomes `path` once written, so that other processes never see half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        draft.replace(path)
