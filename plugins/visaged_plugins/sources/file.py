"""A recording."""

from typing import TYPE_CHECKING

from visaged.plugins import SourceContext
from visaged.settings.section import Section, as_typed

if TYPE_CHECKING:
    from av.container import InputContainer


class FileSource:
    live = False

    class Options(Section):
        pass

    def __init__(self, options: Options, context: SourceContext) -> None:
        self._context = context

    def open(self) -> "InputContainer":
        # The prefix keeps a colon in the name from being read as a protocol. A slow disk must not time out.
        return self._context.open(f"file:{as_typed(self._context.url)}", timeout=None)
