"""Watches cameras and tells subscribers which enrolled person has arrived."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from visaged import errors
from visaged.events import Gap

if TYPE_CHECKING:
    from visaged.client.requests import Keys, check
    from visaged.client.subscriber import Subscriber
    from visaged.library.camera import CameraFeed
    from visaged.library.recognizer import NotEnrolledError, Recognizer

__all__ = ["CameraFeed", "Gap", "Keys", "NotEnrolledError", "Recognizer", "Subscriber", "check", "errors"]

_HOMES = {
    "CameraFeed": "library.camera",
    "Keys": "client.requests",
    "NotEnrolledError": "library.recognizer",
    "Recognizer": "library.recognizer",
    "Subscriber": "client.subscriber",
    "check": "client.requests",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that commands and workers load only what they need."""
    if name not in _HOMES:
        raise AttributeError(f"module 'visaged' has no attribute {name!r}")
    return getattr(import_module(f"visaged.{_HOMES[name]}"), name)
