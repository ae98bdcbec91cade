"""How messages to and from a capture worker are written: msgpack, as [version, kind, fields]."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Protocol

import msgspec
from msgspec import Meta, Raw, msgpack
from pydantic import BaseModel, SecretStr
from pydantic_core import to_jsonable_python

from visaged.errors import InputError, SourceError, VisagedError
from visaged.processes.questions import Answer, BusyError, Question

VERSION = 1

Finite = Annotated[float, Meta(ge=-1e15, le=1e15)]
Amount = Annotated[float, Meta(ge=0, le=1e15)]
_ERRORS = (BusyError, InputError, SourceError, VisagedError)


class Codec(Protocol):
    def dumps(self, message: Any, /) -> bytes: ...

    def loads(self, packed: bytes, /) -> Any: ...


class MessageError(VisagedError):
    """A message cannot be read, or says what its sender may not."""


class VersionError(MessageError):
    def __init__(self, version: int) -> None:
        super().__init__(f"its messages are of version {version}, and those here of version {VERSION}")


@dataclass(frozen=True)
class _Raised:
    kind: str
    text: str


class Wire:
    """Reads only the kinds of message that it is given, and checks the type of every field.

    A message is a dataclass or a named tuple, an exception, or bytes.
    """

    def __init__(self, *kinds: type) -> None:
        self._decoders: dict[str, msgpack.Decoder[Any]] = {
            kind.__name__: msgpack.Decoder(kind, dec_hook=_restored)
            for kind in (*kinds, Question, Answer, _Raised, bytes)
        }

    def dumps(self, message: object) -> bytes:
        if isinstance(message, Question):
            message = Question(message.number, self.dumps(message.subject))
        elif isinstance(message, Exception):
            kind = next((each.__name__ for each in _ERRORS if isinstance(message, each)), "")
            message = _Raised(kind, str(message).encode(errors="replace").decode())
        return msgpack.encode((VERSION, type(message).__name__, message), enc_hook=_plain)

    def loads(self, packed: bytes) -> Any:
        try:
            version, kind, fields = _ENVELOPE.decode(packed)
            if version != VERSION:
                raise VersionError(version)
            if kind not in self._decoders:
                raise MessageError("it is of no kind that is expected here")
            message = self._decoders[kind].decode(fields)
            if isinstance(message, Question):
                return Question(message.number, self.loads(message.subject))
        except (msgspec.DecodeError, TypeError, ValueError, RecursionError) as error:
            raise MessageError(f"it is malformed: {str(error)[:200]!r}") from None
        if isinstance(message, _Raised):
            return next((each for each in _ERRORS if each.__name__ == message.kind), RuntimeError)(
                message.text
            )
        return message


_ENVELOPE = msgpack.Decoder(tuple[int, str, Raw])


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return dict(value)
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    if isinstance(value, Path):
        return str(value) if str(value).isprintable() else bytes(value)  # msgpack's text must be UTF-8
    return value.item() if type(value).__module__ == "numpy" else to_jsonable_python(value)


def _restored(kind: Any, value: Any) -> Any:
    return Path(os.fsdecode(value)) if kind is Path else kind.model_validate(value)
