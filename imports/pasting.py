"""The URLs in text pasted from a spreadsheet, an email or a list."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from core.errors import Refusal
from core.urls import trim
from imports.files.cells import holds_url, list_item, resembles_url, unwrap, urls_in
from imports.files.layout import SEPARATORS, Layout, layouts

MAX_LINES = 15_000
MAX_COLUMNS_OFFERED = 8
SAMPLE_LINES = 200

_IN_PROSE = re.compile(r"https?://(?:(?!\]\()[^\s<>\"“”])+", re.IGNORECASE)
_REMARK = re.compile(r"https?://[^/\s]*/?\s|\S+(?:[,;:.]\s|\s+[-–—(\[|<=→])|.*<http", re.IGNORECASE)
_GREETING = re.compile(r"^[^,]*,$|[:.!?]$")
_FILE_NAME = re.compile(r"\.[a-z]{2,4}$", re.IGNORECASE)
_OPENER_OF = {")": "(", "]": "["}

Rows = list[tuple[str, list[str]]]  # Each line, with its cells.


@dataclass
class Reading:
    """One way to understand the text."""

    label: str
    entries: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)  # Lines with nothing like a URL in them.


def readings(text: str) -> list[Reading]:
    """One, unless the text can mean different URLs. Then its owner has to choose."""
    lines = [line for line in text.splitlines() if trim(line)]
    if max(len(lines), text.count("://")) > MAX_LINES:
        raise Refusal(
            f"This has more than {MAX_LINES:,} lines or URLs. Import it as a file.", field="urls"
        )
    found: list[Reading] = []
    tables: dict[str, Rows] = {}
    for label, separator, column in _ways(lines):
        if separator not in tables:
            tables[separator] = [(line, _cells(line, separator)) for line in lines]
        cut, whole = (_read(tables[separator], label, column, spaces) for spaces in (False, True))
        if cut.entries != whole.entries:
            cut.label = ", ".join(filter(None, [label, "a URL ends at the first space"]))
            whole.label = ", ".join(filter(None, [label, "spaces are part of the URL"]))
        for reading in (cut, whole):
            if all(reading.entries != other.entries for other in found):
                found.append(reading)
    return found


def _ways(lines: list[str]) -> Iterator[tuple[str, str, int | None]]:
    """A label, a separator, and the one column to read, if not all."""
    try:
        possible = layouts(lines[:SAMPLE_LINES], plain_list=True)
    except csv.Error:
        possible = []
    if not possible or not _is_table(table := possible[0], lines):
        yield "", "\t", None
        return
    if len(table.urls) > 1 and (table.header or len(table.urls[min(table.urls)]) > 1):
        for column in list(table.urls)[:MAX_COLUMNS_OFFERED]:
            name = table.heading(column)[:60] or column + 1
            yield f"only the column {name}", table.separator, column
        yield "every column", table.separator, None
    elif len(possible) > 1:
        yield f"a {SEPARATORS[table.separator]} ends the URL", table.separator, None
        yield "each whole line is a URL", "\t", None
    else:
        yield "", table.separator, None


def _is_table(layout: Layout, lines: list[str]) -> bool:
    if layout.separator in ("", " ", "\t"):
        return layout.separator == "\t"
    # A greeting has commas too, but is no header.
    return not (layout.header and _GREETING.search(trim(lines[layout.header_line - 1])))


def _read(rows: Rows, label: str, column: int | None, spaces: bool) -> Reading:
    reading = Reading(label)
    for line, row in rows:
        cells = [
            cell
            for cell in (row if column is None else row[column : column + 1])
            if "." in cell or "/" in cell
        ]
        urls = [url for cell in cells for url in _urls(cell, spaces or len(row) > 1)]
        # A near miss goes on, to be refused with its reason.
        entries = urls or [cell for cell in cells if resembles_url(_bare(cell))][:1]
        reading.entries += entries
        if not entries:
            reading.ignored.append(trim(line))
    return reading


def _cells(line: str, separator: str) -> list[str]:
    if separator == "\t" or len(line) > csv.field_size_limit():
        return line.split("\t")
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _bare(cell: str) -> str:
    return unwrap(list_item(cell))


def _urls(cell: str, spaces: bool) -> list[str]:
    text = _bare(cell)
    if holds_url(text):
        urls = urls_in(text)
        if not any(" " in url or "<" in url for url in urls):
            return urls
        if len(urls) == 1 and (_FILE_NAME.search(text) or spaces) and not _REMARK.match(text):
            return urls
    return list(map(_without_punctuation, _IN_PROSE.findall(text)))


def _without_punctuation(url: str) -> str:
    url = url.rstrip(".,;:!?'’*")
    opener = _OPENER_OF.get(url[-1])
    if opener and url.count(opener) < url.count(url[-1]):
        return url[:-1].rstrip(".,;:!?")
    return url
