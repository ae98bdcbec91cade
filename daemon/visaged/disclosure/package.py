"""The ZIP file: a page to read in any browser, the pictures, and the same tables as JSON."""

import json
import time
import zipfile
from collections.abc import Iterator, Sequence
from datetime import datetime
from html import escape
from typing import BinaryIO

import msgspec

from visaged.disclosure.sections import Attachment, DisclosureSection, local_time
from visaged.events import Person

PAGE = "Open me.html"
_SCALARS = (str, int, float)
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; margin: 2rem auto; max-width: 70rem; padding: 0 1rem }
div { overflow-x: auto }
table { border-collapse: collapse }
th, td { border: 1px solid #8886; padding: .3rem .6rem; text-align: start; vertical-align: top }
time { white-space: nowrap }
img { width: 6rem }
"""


def write_package(file: BinaryIO, person: Person, sections: Sequence[DisclosureSection]) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:

        def plain(value: object) -> object:
            if isinstance(value, _SCALARS):
                return value
            if isinstance(value, Attachment):
                archive.writestr(value.path, value.content, zipfile.ZIP_STORED)
                return value.path
            if isinstance(value, list):
                return list(map(plain, value))
            return value.isoformat(timespec="milliseconds") if isinstance(value, datetime) else value

        archive.writestr(PAGE, "\n".join(_page(person, sections)))
        for section in sections:
            rows = [{key: plain(value) for key, value in row.items()} for row in section.rows]
            # `json` would indent it in pure Python, which is several times as slow.
            text = msgspec.json.format(json.dumps(rows, ensure_ascii=False), indent=1)
            archive.writestr(f"data/{section.title.lower()}.json", text)


def _page(person: Person, sections: Sequence[DisclosureSection]) -> Iterator[str]:
    title = f"What is held about {escape(person.name)}"
    yield '<!doctype html><html lang="en"><meta charset="utf-8">'
    yield '<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">'
    yield f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1>"
    yield f"<p>From the face recognition system visaged, at {_cell(local_time(time.time()))}."
    yield "If no pictures show, unpack the whole ZIP file first."
    yield "The folder “data” holds the same tables for other programs to read.</p>"
    for section in sections:
        yield f"<h2>{escape(section.title)}</h2><p>{escape(section.explanation)}</p>"
        if not section.rows:
            yield "<p>There are none to show.</p>"
            continue
        columns = dict.fromkeys(column for row in section.rows for column in row)
        headings = "".join(f"<th>{escape(column.replace('_', ' ').capitalize())}" for column in columns)
        yield f"<div><table><tr>{headings}"
        for row in section.rows:
            yield "<tr>" + "".join(f'<td dir="auto">{_cell(row.get(column))}' for column in columns)
        yield "</table></div>"


def _cell(value: object) -> str:
    match value:  # the commonest first
        case str():
            return escape(value)
        case bool():
            return "yes" if value else "no"
        case int():
            return str(value)
        case float():
            return f"{value:.2f}"
        case Attachment(path):
            return f'<img src="{escape(path)}" alt="A face" loading="lazy">'
        case list([Attachment(), *_]):
            return " ".join(map(_cell, value))
        case list():
            return ", ".join(map(_cell, value))
        case datetime():
            return f"<time>{value:%-d %B %Y, %H:%M:%S %Z}</time>"
    return "" if value is None else escape(str(value))
