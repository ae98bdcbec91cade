"""What may be a person's name, and when two spellings are the same one."""

import re
import unicodedata
from collections.abc import Iterable

from visaged.errors import InputError

MAX_NAME_LENGTH = 200
ERASED_SOURCE = "(erased)"  # stands for a file's name that held a forgotten person's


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


def mentions(file_name: str, names: Iterable[str], owner: str) -> bool:
    """Whether a file's name holds one of `names`, or a word of one that is not in its `owner`'s name."""
    text, own = _words(file_name), _words(owner)
    for name in names:
        whole = _words(name)
        if not whole and name in file_name:  # it has neither letters nor digits
            return True
        parts = [[word] for word in whole if len(word) > 2 and word.isalpha() and word not in own]
        for words in filter(None, [whole, *parts]):
            if f" {' '.join(words)} " in f" {' '.join(text)} ":
                return True
            # Words may be run together, as in Chinese. A short Latin name is part of too many other words.
            run = "".join(words)
            if (len(run) > 4 or not run.isascii()) and run in "".join(text) and run not in "".join(own):
                return True
    return False


def _words(text: str) -> list[str]:
    """Runs of letters or of digits, without case or accents. "BobAndZoë_2" gives bob, and, zoe and 2."""
    key = name_key(re.sub("(?<=[a-z])(?=[A-Z])", " ", text))
    if not key.isascii():
        key = "".join(each for each in key if not unicodedata.combining(each))
    return re.findall(r"[^\W\d_]+|\d+", key)
