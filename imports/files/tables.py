"""TXT, CSV and TSV files, and the sheets of a workbook once they are CSV."""

import csv
import json
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from core import exports
from core.errors import Refusal
from core.urls import trim
from imports.files import layout as layouts
from imports.files.audits import Audit
from imports.files.cells import (
    has_bare_host,
    has_mistyped_host,
    has_remark,
    holds_url,
    resembles_url,
    urls_among_words,
    urls_in,
)
from imports.files.layout import Evidence, Layout
from imports.files.unpacking import Allowance, Part
from imports.preview import Entries, Notice, Rejected, Unindexable
from sites.verdicts import Cause

MAX_ROW_CHARACTERS = 4 * 2**20
SAMPLE_LINES = 2000
SAMPLE_CHARACTERS = 2**19
PULSE_LINES = 5000

NOT_UTF_8 = "It is not written in UTF-8. Save the file as “CSV UTF-8” or “Unicode text”."
REMARK = "A remark seems to follow the URL. Remove it, or write the URL's spaces as %20."
SHORTENED = "It ends in dots, as an address that was shortened for display does."
MISTYPED_HOST = "Its host holds a comma or a semicolon, perhaps in place of a dot."
BARE_HOST = "Its host has no dot, so a space may have cut it short."
_UNDECODED = re.compile("[\udc80-\udcff]")

csv.field_size_limit(MAX_ROW_CHARACTERS)


@dataclass(frozen=True)
class Table:
    part: Part
    layout: Layout
    # A spreadsheet that expected another separator has put each whole row in its first cell.
    in_one_cell: bool = False


class _Lines:
    """A file's lines. Whoever reads rows from them calls `row_ended` to keep each within bounds."""

    def __init__(self, path: Path, allowance: Allowance) -> None:
        self.path = path
        self.allowance = allowance
        self.room = MAX_ROW_CHARACTERS

    def row_ended(self) -> None:
        self.room = MAX_ROW_CHARACTERS

    def __iter__(self) -> Generator[str, None, None]:
        with self.path.open("rb") as file:
            encoding = json.detect_encoding(file.read(4))
        with self.path.open(encoding=encoding, errors="surrogateescape") as text:
            try:
                for number, line in enumerate(iter(partial(text.readline, self.room + 1), ""), 1):
                    self.room -= len(line)
                    if self.room < 0:
                        raise Refusal(
                            f"The row at line {number:,} is over 4 MB long."
                            " Put each URL on a line of its own, and close every quote."
                        )
                    if not number % PULSE_LINES:
                        self.allowance.spend_lines(PULSE_LINES)
                    yield line
            except UnicodeDecodeError:
                raise Refusal(f"Its {encoding.upper()} text is damaged or cut off.") from None


def find(part: Part, allowance: Allowance) -> Generator[str, None, list[Table]]:
    """The ways to read a part: none if it holds no URL, and several if that is in doubt."""
    source = _Lines(part.path, allowance)
    sample: list[str] = []
    size = since_first_url = 0
    with closing(iter(source)) as lines:
        for number, line in enumerate(lines, 1):
            source.row_ended()
            if not number % PULSE_LINES:
                yield ""
            if since_first_url or "://" in line:
                since_first_url += 1
            elif number > layouts.MAX_HEADER_ROW or size > SAMPLE_CHARACTERS:
                continue
            sample.append(line[:SAMPLE_CHARACTERS])
            size += len(line)
            if since_first_url > SAMPLE_LINES or (since_first_url > 1 and size > SAMPLE_CHARACTERS):
                break
    if layout := _layout_in_one_cell(part, sample):
        return [Table(replace(part, is_sheet=False), layout, in_one_cell=True)]
    if part.is_sheet:
        found = [layout for layout in [layouts.survey(sample, ",")] if layout.urls]
    else:
        found = layouts.layouts(sample)
    return [Table(part, layout) for layout in found]


def _layout_in_one_cell(part: Part, sample: list[str]) -> Layout | None:
    if not (part.is_sheet or all(line.startswith('"') for line in sample if trim(line))):
        return None
    try:
        if any(any(row[1:]) for row in csv.reader(sample, strict=True)):
            return None
    except csv.Error:
        return None
    found = layouts.layouts(list(_first_cells(sample)))
    return next((layout for layout in found if layout.evidence == Evidence.HEADER), None)


def _first_cells(lines: Iterable[str]) -> Iterator[str]:
    return ("".join(row[:1]).replace("\n", " ") for row in csv.reader(lines))


def near_miss(part: Part, allowance: Allowance) -> str:
    """Something near the top that was probably meant as a URL."""
    with closing(iter(_Lines(part.path, allowance))) as lines:
        top = "".join(line[:2000] for _, line in zip(range(20), lines, strict=False))
    return next(filter(resembles_url, re.split(r"[\s,;|]+", top)), "")


def entries(table: Table, columns: list[int], allowance: Allowance) -> Entries:
    layout = table.layout
    source = _Lines(table.part.path, allowance)
    headings = {layout.heading(column) for column in columns}
    audits = {column: audit for column in columns if (audit := Audit(layout, column))}
    last_line = 0
    with closing(iter(source)) as lines:
        rows = layouts.split(_first_cells(lines) if table.in_one_cell else lines, layout.separator)
        for row in rows:
            source.room = MAX_ROW_CHARACTERS
            first_line, last_line = last_line + 1, rows.line_num
            if last_line <= layout.header_line:
                if named := next((cell for cell in row if "://" in cell), None):
                    yield Notice(f"{named} stands above the header, so it was left out.")
                continue
            if last_line > first_line and not table.part.is_sheet:
                _check_quotes(row, layout, columns, first_line)
            for column in columns:
                cell = row[column] if column < len(row) else ""
                if layout.is_prose:
                    yield from map(_from_sentence, urls_among_words(cell) or [""])
                elif len(row) > layout.width and _may_be_cut(table, row, column):
                    yield Rejected(layout.separator.join(row), _cut_reason(layout))
                elif column in audits and (cause := audits[column].cause(row)) and holds_url(cell):
                    yield Unindexable(cell, _unindexable_reason(cause), cause)
                elif (
                    cell.isprintable()
                    and cell.rfind("://") in (4, 5)
                    and cell.startswith("http")
                    and " " not in cell
                    and "," not in cell
                    and ";" not in cell
                    and cell[-1] not in ".…"
                ):
                    yield cell
                elif trim(cell) in headings or trim(cell).startswith(("#", "```")):
                    yield ""  # Exports joined end to end repeat their header; lists have comments.
                elif _UNDECODED.search(cell):
                    yield Rejected(cell, NOT_UTF_8)
                else:
                    text = exports.unmarked(cell) if layout.header else cell
                    yield from map(_unless_doubtful, urls_in(text))


def _unindexable_reason(cause: str) -> str:
    return f"Its own row says that it cannot be indexed: {Cause(cause).label.lower()}."


def _from_sentence(url: str) -> str | Rejected:
    if _UNDECODED.search(url):
        return Rejected(url, NOT_UTF_8)
    return Rejected(url, BARE_HOST) if url and has_bare_host(url) else _unless_doubtful(url)


def _unless_doubtful(url: str) -> str | Rejected:
    if has_mistyped_host(url):
        return Rejected(url, MISTYPED_HOST)
    if url.endswith(("...", "…")) and holds_url(url):
        return Rejected(url, SHORTENED)
    return Rejected(url, REMARK) if has_remark(url) else url


def _may_be_cut(table: Table, row: list[str], column: int) -> bool:
    """Whether a row is too wide, perhaps because its URL holds the separator."""
    return (
        not table.part.is_sheet
        and table.layout.separator not in ("\t", " ")
        and any(map(trim, row[table.layout.width :]))
        and holds_url(row[column])
        and not any(map(holds_url, row[column + 1 : column + 2]))
    )


def _cut_reason(layout: Layout) -> str:
    return (
        "Its row has more cells than the others, so the URL may be cut short at a"
        f" {layouts.SEPARATORS[layout.separator]}. Put the cell that holds one in quotes."
    )


def _check_quotes(row: list[str], layout: Layout, columns: list[int], line: int) -> None:
    """A cell may run over several lines, but not over other rows."""
    for inner in _inner_lines(row):
        cells = inner.split(layout.separator)
        if len(cells) >= max(layout.width, 2) and any(holds_url(cells[n]) for n in columns):
            raise Refusal(f"A quote that opens on line {line:,} is not closed there. Remove it.")


def _inner_lines(row: list[str]) -> Iterator[str]:
    for cell in row:
        yield from cell.split("\n")[1:]
