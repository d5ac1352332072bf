"""Works out from its first rows how a text file is laid out, and which columns hold URLs.

Commas and semicolons are legal inside a URL, so one divides columns only when a header or the
values beside the URLs say so. Where nothing does, the owner is asked.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from core.urls import trim
from imports.files.cells import (
    holds_url,
    is_sentence,
    list_item,
    may_run_on,
    resembles_url,
    urls_among_words,
    urls_in,
)

SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
MAX_HEADER_ROW = 50

_PLAINLY_DATA = re.compile(r"$|\d{1,4}[-./]\d{1,2}[-./]\d{1,4}(?:$|[T ])|.*\S \S|https?://")
_NUMBER = re.compile(r"[-+]?[\d.,]+%?")
_LIST_IN_CODE = re.compile(r"[\w\s=]*\[\s*['\"]https?://")
_END_OF_SENTENCE = re.compile(r"\S \S+[:.!?]$")
_CUT_WRONGLY = re.compile(r'://|["\t]')  # A row of data, split at the wrong separator.
_URL_HEADING = re.compile(r"\W*(?:url|link|page|address|loc)s?\W*", re.IGNORECASE)


class Evidence(IntEnum):
    """That a separator divides the columns."""

    NONE = 0
    DOUBTFUL = 1
    VALUES = 2
    POSITION = 3
    HEADER = 4


@dataclass(frozen=True)
class Layout:
    """With no separator, each line is one cell."""

    separator: str
    evidence: Evidence
    header: list[str]
    header_line: int
    width: int
    # For each column that holds URLs, its first cells that do.
    urls: dict[int, list[str]]
    # The URLs stand anywhere in its lines, among words.
    is_prose: bool = False

    def heading(self, column: int) -> str:
        return trim(self.header[column]) if column < len(self.header) else ""


class _WholeLines:
    """As `csv.reader`, but a stray quote cannot swallow the lines after it."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.lines = lines
        self.line_num = 0

    def __iter__(self) -> Iterator[list[str]]:
        for self.line_num, line in enumerate(self.lines, 1):  # noqa: B020
            yield [list_item(line)]


def split(lines: Iterable[str], separator: str) -> Any:
    """Rows of cells, with a `line_num` that follows them."""
    if not separator:
        return _WholeLines(lines)
    if separator == " ":
        lines = map(list_item, lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def layouts(lines: list[str]) -> list[Layout]:
    """One layout, several if the lines can be read in several ways, or none if they hold no URL."""
    found = _in_rows(lines)
    if found and found[0].evidence == Evidence.HEADER:
        return found
    with_urls = [line for line in lines if "://" in line]
    urls = [url for line in with_urls for url in urls_among_words(line)]
    prose = [Layout("", Evidence.NONE, [], 0, 1, {0: urls}, is_prose=True)] if urls else []
    if not found or _is_words(found[0], with_urls):
        return prose
    unread = len(with_urls) == 1 and found[0].separator.strip() and len(urls) > len(found[0].urls)
    return found + prose if unread or _mostly(map(is_sentence, with_urls)) else found


def _is_words(layout: Layout, lines: list[str]) -> bool:
    """Whether the lines are sentences or program code, and no rows with the same columns."""
    if _LIST_IN_CODE.match(lines[0]):
        return True
    if layout.separator != " ":
        return False
    if layout.evidence == Evidence.DOUBTFUL:
        return len(lines) == 1 and is_sentence(lines[0])
    full = [cells for cells in layout.urls.values() if len(cells) == len(lines)]
    return len(lines) == 1 or len(full) < 2


def _in_rows(lines: list[str]) -> list[Layout]:
    whole = survey(lines, "")
    tables = [survey(lines, separator) for separator in SEPARATORS]
    most = max(_url_count(layout) for layout in (whole, *tables))
    best = max(tables, key=lambda table: table.evidence * (2 * _url_count(table) >= most))
    if not most:
        return []
    if best.evidence > Evidence.DOUBTFUL and 2 * _url_count(best) >= most:
        return [best]
    if 2 * _url_count(whole) < most:
        return [max(tables, key=_url_count)]
    if best.evidence == Evidence.DOUBTFUL and _is_in_doubt(whole.urls[0], best.separator):
        return [best, whole]
    return [whole]


def _is_in_doubt(lines: list[str], separator: str) -> bool:
    """A lone `/red,blue` is a URL. `/a,200` and `/a,Home` may be rows."""
    if separator == " ":
        return any(" " in url and may_run_on(url) for line in lines for url in urls_in(line))
    tail = lines[0].rpartition(separator)[2]
    return len(lines) > 1 or bool(_NUMBER.fullmatch(tail)) or tail[:1].isupper()


def survey(lines: list[str], separator: str) -> Layout:
    reader = split(lines, separator)
    rows = [(reader.line_num, row) for row in reader if any(map(trim, row))]
    header_line, header = _find_header(rows)
    urls: dict[int, list[str]] = {}
    data = []
    for line, row in rows:
        if line > header_line and (found := [n for n, cell in enumerate(row) if holds_url(cell)]):
            data.append(row)
            for column in found:
                urls.setdefault(column, []).append(row[column])
    width = _usual(len(row) for row in data)
    evidence = _weigh(separator, header, data, width) if data and separator else Evidence.NONE
    width = max(width, len(header))
    return Layout(separator, evidence, header, header_line, width, dict(sorted(urls.items())))


def _find_header(rows: list[tuple[int, list[str]]]) -> tuple[int, list[str]]:
    """The last of the fullest rows above the data. A title block may itself name a site."""
    filled = [_filled(row) for _, row in rows]
    usual = _usual(n for n, (_, row) in zip(filled, rows, strict=True) if any(map(holds_url, row)))
    best: tuple[int, list[str]] = (0, [])
    site_named = 0
    for count, (line, row) in zip(filled[:MAX_HEADER_ROW], rows, strict=False):
        if any(map(resembles_url, row)):
            if best[1] and _filled(best[1]) >= max(usual, 2):
                break
            if count >= usual or site_named == 3:
                break
            site_named += 1
        elif _is_undivided_header(row):
            best = (line, row)  # What stands above it is a title, whatever separators that has.
        elif _is_undivided_header(best[1]) and _CUT_WRONGLY.search("".join(row)):
            continue
        elif count >= max(usual, 2) if site_named else count >= min(_filled(best[1]), usual):
            if best[1] and _filled(best[1]) >= max(usual, 2) and not _is_all_words(row):
                break  # A row of data whose URL is missing.
            best = (line, row)
    return best


def _is_undivided_header(row: list[str]) -> bool:
    """Whether its one cell heads a column of URLs, alone or with another separator."""
    return len(row) == 1 and any(map(_URL_HEADING.fullmatch, re.split("[\t;|,]", row[0])))


def _is_all_words(row: list[str]) -> bool:
    return not any(_NUMBER.fullmatch(trim(cell)) for cell in row)


def _weigh(separator: str, header: list[str], data: list[list[str]], width: int) -> Evidence:
    if separator == "\t":  # No URL holds one.
        return Evidence.HEADER if _mostly(_filled(row) > 1 for row in data) else _ragged(header)
    if separator != " " and len(header) > 1 and not _is_greeting(header, data):
        if width == len(header):  # A spreadsheet pads rows with empty cells of its own.
            return Evidence.HEADER if _filled(header) > 1 else Evidence.POSITION
        if width > 1 and _filled(header) > 1:
            return Evidence.POSITION
        if any(map(_URL_HEADING.fullmatch, header)):
            return Evidence.POSITION
    if len(header) == 1 and _URL_HEADING.fullmatch(header[0]) and holds_url(data[0][0]):
        return Evidence.NONE
    if _mostly(not holds_url(row[0]) for row in data):
        return Evidence.VALUES if separator == " " else Evidence.POSITION
    if width < 2:
        return Evidence.NONE
    if not all(len(row) > 1 for row in data):
        return Evidence.DOUBTFUL if _mostly(_filled(row) > 1 for row in data) else Evidence.NONE
    if separator == " ":
        return Evidence.DOUBTFUL if _mostly(_filled(row) > 1 for row in data) else Evidence.NONE
    if len(data) == 1 and all(map(holds_url, filter(trim, data[0]))):
        return Evidence.NONE if _filled(data[0]) > 1 else Evidence.VALUES
    for column in range(1, width):
        if _mostly(column < len(row) and _PLAINLY_DATA.match(row[column]) for row in data):
            return Evidence.VALUES
    # Map addresses end in numbers after commas; no common kind does so after a semicolon or bar.
    if separator != "," and all(_NUMBER.fullmatch(trim(row[-1])) for row in data):
        return Evidence.VALUES
    return Evidence.DOUBTFUL


def _is_greeting(header: list[str], data: list[list[str]]) -> bool:
    """`Hello Anna,` has a comma too, but is no header."""
    if any(map(_URL_HEADING.fullmatch, header)):
        return False
    if _filled(header) > 1:
        return bool(_END_OF_SENTENCE.search(header[-1]))
    return bool(trim(header[0])) and _mostly(_filled(row) > 1 for row in data)


def _ragged(header: list[str]) -> Evidence:
    return Evidence.POSITION if _filled(header) > 1 else Evidence.NONE


def _url_count(layout: Layout) -> int:
    return max(map(len, layout.urls.values()), default=0)


def _filled(row: list[str]) -> int:
    return sum(1 for cell in row if trim(cell))


def _usual(numbers: Iterable[int]) -> int:
    counts = Counter(numbers)
    return max(counts, key=lambda number: (counts[number], -number), default=0)


def _mostly(facts: Iterable[object]) -> bool:
    outcomes = [bool(fact) for fact in facts]
    return 2 * sum(outcomes) > len(outcomes)
