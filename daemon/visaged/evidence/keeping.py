"""Whether evidence is kept on the disk. The settings file and the console both say; the later word holds."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from visaged.files import atomic_write
from visaged.storage import storage_errors


class _Choice(BaseModel):
    keep: bool
    in_settings: bool  # what the settings file said when it was made


class Keeping:
    def __init__(self, data_dir: Path, in_settings: bool) -> None:
        self._file = data_dir / "keeping.json"
        self._choice: _Choice | None = None
        with suppress(FileNotFoundError, ValidationError):  # the console then asks again
            self._choice = _Choice.model_validate_json(self._file.read_bytes())
        self.follow_settings(in_settings)

    @property
    def is_on(self) -> bool:
        return self._choice.keep if self._choice else self._in_settings

    @property
    def is_decided(self) -> bool:
        return self._choice is not None or self._in_settings

    def follow_settings(self, keep: bool) -> None:
        self._in_settings = keep
        if self._choice and self._choice.in_settings != keep:
            self._choice = None
            with suppress(OSError):
                self._file.unlink()

    def choose(self, keep: bool) -> None:
        choice = _Choice(keep=keep, in_settings=self._in_settings)
        with storage_errors(self._file), atomic_write(self._file) as file:
            file.write(choice.model_dump_json().encode())
        self._choice = choice
