"""CURVE key files, in ZeroMQ's own certificate format."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import zmq
import zmq.auth

from visaged.errors import SettingsError


class KeyFiles(NamedTuple):
    public: Path
    secret: Path


def generate_keys(folder: Path, name: str) -> KeyFiles:
    files = KeyFiles(folder / f"{name}.key", folder / f"{name}.key_secret")
    for file in files:
        if file.exists():
            raise SettingsError(f"{file} exists already: choose another name, or delete it first")
    folder.mkdir(parents=True, exist_ok=True)
    os.close(os.open(files.secret, os.O_CREAT | os.O_EXCL, 0o600))
    zmq.auth.create_certificates(folder, name)
    return files


def public_key(file: Path) -> bytes:
    return _load(file)[0]


def key_pair(file: Path) -> tuple[bytes, bytes]:
    """The public key and the secret one."""
    public, secret = _load(file)
    if secret is None:
        raise SettingsError(f"{file} holds no secret key: name the .key_secret file")
    return public, secret


def _load(file: Path) -> tuple[bytes, bytes | None]:
    try:
        public, secret = zmq.auth.load_certificate(file)
        if len(public) != 40 or (secret is not None and zmq.curve_public(secret) != public):
            raise ValueError("it is damaged")
    except (OSError, ValueError, zmq.ZMQError) as error:
        raise SettingsError(f"{file} is no usable key file from `visaged keygen`: {error}") from None
    return public, secret


class Allowlist:
    """The client keys that pyzmq's authenticator accepts. Without it, CURVE admits anyone."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._keys = {public_key(file) for file in files}

    def callback(self, domain: str, key: bytes) -> bool:
        return key in self._keys
