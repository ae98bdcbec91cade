"""What may be a person's name, and when two spellings are the same one."""

import unicodedata

from visaged.errors import InputError

MAX_NAME_LENGTH = 200


def tidy_name(typed: str) -> str:
    """The name as it is stored and shown: composed, with single spaces between its words."""
    name = unicodedata.normalize("NFC", " ".join(typed.split()))
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"a name may have {MAX_NAME_LENGTH} characters, and this one has {len(name)}")
    kinds = {unicodedata.category(character) for character in name}
    if kinds <= {"Zs", "Cf"}:
        raise InputError("the name is empty")
    if kinds & {"Cc", "Cs"}:
        raise InputError(f"the name {name!r} holds a control character, or is not UTF-8")
    return name


def name_key(name: str) -> str:
    """Equal for names that differ only in case, spacing or Unicode form. Sorts "É" beside "E"."""
    return " ".join(unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", name).casefold()).split())
