"""External ids that have been through a spreadsheet, which takes them for numbers."""

import re
from decimal import Decimal

_SCIENTIFIC = re.compile(r"\d(?:[.,](\d{1,20}))?E\+(\d\d)", re.IGNORECASE)


def restored(cell: str) -> str:
    """Undoes what can be undone: ="007" and '007, which keep a cell text; 7.0; and 1.25E+02."""
    cell = re.sub(r"""^="(.*)"$|^'(\d+)$|^(\d+)\.0$""", r"\1\2\3", cell)
    if (number := _SCIENTIFIC.fullmatch(cell)) and len(number[1] or "") == int(number[2]):
        return str(int(_value(cell)))
    return cell


def loose(external_id: str) -> str:
    """Equal for ids that differ only in case, or in a number's leading zeros."""
    return (external_id.lstrip("0") or "0") if external_id.isdecimal() else external_id.casefold()


def is_rounded(cell: str) -> bool:
    """Whether it is like 1.23E+11, and so has lost its last digits."""
    return _SCIENTIFIC.fullmatch(cell) is not None


def rounds_to(external_id: str, cell: str) -> bool:
    if not external_id.isdecimal():
        return False
    shown = _value(cell)
    return 2 * abs(Decimal(external_id) - shown) <= Decimal(10) ** int(shown.as_tuple().exponent)


def _value(cell: str) -> Decimal:
    return Decimal(cell.replace(",", "."))
