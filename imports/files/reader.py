"""An uploaded file's entries. Where it holds several lists of URLs, its owner says which."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from core.errors import Refusal
from fetching.sitemaps import parser
from fetching.sitemaps.reader import Document, Walk
from imports import chunks
from imports.files import tables
from imports.files.cells import unwrap
from imports.files.layout import SEPARATORS, Evidence
from imports.files.tables import Table
from imports.files.unpacking import MAX_LINES, Allowance, Part, Unpacker, about
from imports.models import Chunk, Import, State
from imports.preview import Entries, Findings, Notice, storable
from imports.staging import Question

MAX_COLUMNS = 500
EXAMPLES = 3

# Reads the sitemaps that an index lists.
Follow = Callable[[list[str]], Entries]


@dataclass(frozen=True)
class Column:
    """With no table, it stands for all the upload's sitemaps."""

    name: str
    examples: list[str]
    table: Table | None = None
    index: int = 0

    def describe(self, number: int) -> dict[str, Any]:
        return {
            "number": number,
            "name": storable(self.name, 200),
            "part": storable(self.table.part.label, 300) if self.table else "",
            "examples": [storable(example, 300) for example in self.examples],
        }


def read_upload(job: Import) -> Entries:
    with TemporaryDirectory(prefix="crawlme-import-") as folder:
        path = Path(folder) / "upload"
        with path.open("wb") as file:
            for _, data in chunks.read(job.pk, Chunk.Kind.UPLOAD):
                file.write(data)
                yield ""
        yield from read_file(Part(path, job.origin), job.chosen_columns, partial(_later, job))


def _later(job: Import, listed: list[str]) -> Entries:
    """An index's children are left to the workers that wait on hosts."""
    yield Walk.of(job.origin, listed)


def read_file(file: Part, wanted: Sequence[int | str], follow: Follow) -> Entries:
    """It is unpacked into its own folder. Raises `Question` until its columns are chosen."""
    unpacker = Unpacker(file.path.parent, Allowance.for_upload(file.path.stat().st_size))
    yield from unpacker.open(file)
    columns, sitemaps = yield from _find_columns(unpacker)
    offered = [column.describe(number) for number, column in enumerate(columns, 1)]
    try:
        chosen = pick(offered, wanted) if wanted else [1]
    except Refusal as refusal:
        raise Question(State.NEEDS_COLUMNS, columns=offered, error=refusal.message) from None
    if len(columns) > 1 and not wanted:
        raise Question(State.NEEDS_COLUMNS, columns=offered)
    yield Findings(columns=offered, chosen_columns=chosen)
    unpacker.allowance.lines = MAX_LINES
    by_table: dict[int, list[Column]] = {}
    for number in chosen:
        by_table.setdefault(id(columns[number - 1].table), []).append(columns[number - 1])
    for group in by_table.values():
        if table := group[0].table:
            with _naming(table.part):
                indexes = [column.index for column in group]
                yield from tables.entries(table, indexes, unpacker.allowance)
        else:
            yield from _sitemap_entries(file.name, sitemaps, follow)


def pick(offered: list[dict[str, Any]], wanted: Sequence[int | str]) -> list[int]:
    """The numbers of the columns that are wanted by number, by name, or as `all`."""
    numbers: set[int] = set()
    for wish in wanted:
        word = str(wish).strip().casefold()
        matches = [c["number"] for c in offered if str(c["number"]) == word] or [
            c["number"] for c in offered if word in (c["name"].casefold(), "all")
        ]
        if not matches:
            raise Refusal(
                f"No column of URLs is called “{storable(str(wish), 100)}”.", field="columns"
            )
        numbers.update(matches)
    if not numbers:
        raise Refusal("Choose at least one column.", field="columns")
    return sorted(numbers)


def _find_columns(
    unpacker: Unpacker,
) -> Generator[str | Notice, None, tuple[list[Column], list[Part]]]:
    columns: list[Column] = []
    sitemaps, examples = [], []
    for part in unpacker.parts:
        yield ""
        if not part.is_sitemap:
            with _naming(part):
                for table in (yield from tables.find(part, unpacker.allowance)):
                    columns += _columns_of(table)
        else:
            try:
                with part.path.open("rb") as file:
                    first = next(parser.parse(file), None)
            except Refusal as refusal:
                if len(unpacker.parts) == 1:
                    raise
                yield Notice(f"{part.label} was skipped. {refusal.message}")
            else:
                sitemaps.append(part)
                examples += [first.url] if first else []
        if len(columns) > MAX_COLUMNS:
            raise Refusal(f"More than {MAX_COLUMNS} of its columns hold URLs. Import it in parts.")
    if sitemaps:
        columns.append(Column("Sitemap", examples[:EXAMPLES]))
    if not columns:
        texts = (part for part in unpacker.parts if not part.is_sitemap)
        miss = next(filter(None, (tables.near_miss(p, unpacker.allowance) for p in texts)), "")
        advice = f" Write “{storable(miss, 100)}” in full." if miss else ""
        raise Refusal(f"It holds no URLs that start with http:// or https://.{advice}")
    return columns, sitemaps


def _columns_of(table: Table) -> Iterator[Column]:
    layout = table.layout
    for index, cells in layout.urls.items():
        if layout.is_prose:
            name = "Every URL among the words"
        elif not layout.separator:
            name = layout.heading(0) or "Whole lines"
        elif layout.evidence == Evidence.DOUBTFUL and not table.part.is_sheet and not index:
            name = f"Up to the first {SEPARATORS[layout.separator]}"
        else:
            name = layout.heading(index) or f"Column {index + 1}"
        yield Column(name, [unwrap(cell) for cell in cells[:EXAMPLES]], table, index)


def _sitemap_entries(name: str, parts: list[Part], follow: Follow) -> Entries:
    index = Document(name)
    for part in parts:
        blanks = parser.Blanks()
        with _naming(part), part.path.open("rb") as file:
            for entry in parser.parse(file, blanks=blanks):
                if entry.is_sitemap:
                    index.add_child(entry.url, entry.url)
                else:
                    yield entry.url
        yield from map(Notice, blanks.warnings(part.label or name))
    yield from map(Notice, index.notes)
    if listed := list(dict.fromkeys(index.children)):
        yield from follow(listed)


@contextmanager
def _naming(part: Part) -> Iterator[None]:
    """Refusals say which file or sheet of the upload they are about."""
    try:
        yield
    except Refusal as refusal:
        raise Refusal(about(part, refusal.message)) from None
