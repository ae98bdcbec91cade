"""Messages of any size, in parts so small that a lease's renewal never waits long behind one."""

from collections.abc import Callable, Iterator

from nats.aio.client import Client

PART_BYTES = 128_000
_PART_SECONDS = 10.0
_FIRST, _LAST = 1, 2  # flags, in the first byte of each part
UNWANTED = b"unwanted"  # the reply that refuses a part


def split(payload: bytes) -> Iterator[bytes]:
    for start in range(0, len(payload) or 1, PART_BYTES):
        end = start + PART_BYTES
        yield bytes([_FIRST * (start == 0) | _LAST * (end >= len(payload))]) + payload[start:end]


async def deliver(nats: Client, subject: str, payload: bytes) -> bool:
    """By requests, so that nothing is stored. Returns whether it was wanted. One call at a time a subject."""
    for part in split(payload):
        if (await nats.request(subject, part, _PART_SECONDS)).data == UNWANTED:
            return False
    return True


class Assembler:
    def __init__(self, most_bytes: int, is_wanted: Callable[[str], bool] = lambda subject: True) -> None:
        self._most_bytes, self._is_wanted = most_bytes, is_wanted
        self._partial: dict[str, bytearray] = {}  # by subject

    def add(self, subject: str, part: bytes) -> bytes | None:
        """Returns a message once it is whole. One that is too long, or lacks its start, is dropped."""
        flags, so_far = part[0] if part else 0, self._partial.pop(subject, None)
        if flags & _FIRST:
            so_far = bytearray()
        if so_far is None or len(so_far) + len(part) > self._most_bytes:
            return None
        so_far += part[1:]
        if flags & _LAST:
            return bytes(so_far)
        self._partial[subject] = so_far
        self._partial = {key: each for key, each in self._partial.items() if self._is_wanted(key)}
        return None
