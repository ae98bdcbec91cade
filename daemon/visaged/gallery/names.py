"""What may be a person's name, external id or group, and when two spellings are the same one."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import PurePath

from visaged.errors import InputError

MAX_NAME_LENGTH = 200
MAX_LABEL_LENGTH = 100  # of an external id or a group
MAX_GROUPS = 50
ERASED_SOURCE = "(erased)"  # stands for a file's name that held a forgotten person's

_GROUP_SEPARATORS = re.compile("[,;|\r\n]")
_APOSTROPHES = re.compile("['`\xb4\u02b9\u02bb\u02bc\u2018\u2019\u2032]")
_WORD_BREAKS = re.compile("[\\s,\u2010-\u2015-]+")
_ACCENTS = re.compile("[\u0300-\u036f]")
_DIAERESIS = "\u0308"
# Letters that Unicode does not take apart, as they are typed on a keyboard that lacks them.
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)


def tidy_name(typed: str) -> str:
    """The name as it is stored and shown: composed, with single spaces between its words."""
    return _tidy(typed, "name", MAX_NAME_LENGTH)


def tidy_external_id(typed: str | None) -> str | None:
    return _tidy(typed, "external id", MAX_LABEL_LENGTH) if typed and typed.strip() else None


def tidy_groups(typed: Iterable[str]) -> tuple[str, ...]:
    """Sorted, and each once whatever its case. One text may list several, as a sheet's cell does."""
    parts = [part for each in typed for part in _GROUP_SEPARATORS.split(each) if part.strip()]
    groups = {name_key(part): _tidy(part, "group", MAX_LABEL_LENGTH) for part in reversed(parts)}
    if len(groups) > MAX_GROUPS:
        raise InputError(f"a person may be in {MAX_GROUPS} groups, and this one is in {len(groups)}")
    return tuple(groups[key] for key in sorted(groups))


def _tidy(typed: str, what: str, longest: int) -> str:
    text = unicodedata.normalize("NFC", " ".join(typed.split()))
    if len(text) > longest:
        raise InputError(f"the {what} may have {longest} characters, and this one has {len(text)}")
    kinds = {unicodedata.category(character) for character in text}
    if kinds <= {"Zs", "Cf"}:
        raise InputError(f"the {what} is empty")
    if kinds & {"Cc", "Cs"}:
        raise InputError(f"the {what} {text!r} holds a control character, or is not UTF-8")
    return text


def name_key(name: str) -> str:
    """Equal for names that differ only in case, spacing or Unicode form. Sorts "É" beside "E"."""
    return " ".join(unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", name).casefold()).split())


def folded(text: str) -> str:
    """Without case, accents or apostrophes."""
    text = _APOSTROPHES.sub("", text)
    return text.lower() if text.isascii() else _ACCENTS.sub("", name_key(text)).translate(_PLAIN_LETTERS)


def search_terms(typed: str) -> set[str]:
    return set(filter(None, _WORD_BREAKS.split(folded(typed))))


def searchable(name: str) -> str:
    """The text in which `search_terms` are looked for. Müller is in it as Muller and as Mueller."""
    if name.isascii():
        return folded(name)
    return folded(f"{name} {unicodedata.normalize('NFD', name).replace(_DIAERESIS, 'e')}")


def mentions_id(file_name: str, external_ids: Iterable[str]) -> bool:
    """Whether a file's name holds a whole id. One as short as "7" must be all of the name."""
    stem = _words(PurePath(file_name).stem)
    return any(
        words == stem or (len("".join(words)) > 2 and f" {' '.join(words)} " in f" {' '.join(stem)} ")
        for words in filter(None, map(_words, external_ids))
    )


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
