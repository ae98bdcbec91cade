"""When to give up on an event that a web service keeps refusing."""

from visaged.sinks import Rejected

# These say that the event itself is at fault, so retrying without limit would block all later events.
REJECTIONS = {400, 413, 415, 422}
_ATTEMPTS_BEFORE_GIVING_UP = 5


class RejectionCount:
    def __init__(self) -> None:
        self._in_a_row = 0

    def note(self, status: int | None, receiver: str) -> None:
        """Takes the status of each attempt, and raises once it is time to give up."""
        self._in_a_row = self._in_a_row + 1 if status in REJECTIONS else 0
        if self._in_a_row == _ATTEMPTS_BEFORE_GIVING_UP:
            self._in_a_row = 0
            raise Rejected(f"{receiver} keeps answering {status}")
