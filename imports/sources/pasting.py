"""Pasted text, handed to the reader of uploads as a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

from core.errors import Refusal
from core.urls import trim
from imports.files.reader import read_file
from imports.files.unpacking import Part
from imports.preview import Findings, Notice, Rejected
from imports.staging import Question
from submissions.ordering.screening import Skipped

MAX_LINES = 15_000


@dataclass
class Reading:
    """While `chosen` is empty there are no entries: its owner has to choose from `columns`."""

    columns: list[dict[str, Any]] = field(default_factory=list)
    chosen: list[int] = field(default_factory=list)
    entries: list[str] = field(default_factory=list)
    rejected: list[Skipped] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read(text: str, columns: Sequence[int | str] = ()) -> Reading:
    if max(len(text.splitlines()), text.count("://")) > MAX_LINES:
        raise Refusal(
            f"This has more than {MAX_LINES:,} lines or URLs. Import it as a file.", field="urls"
        )
    with TemporaryDirectory(prefix="crawlme-paste-") as folder:
        path = Path(folder) / "pasted"
        # The byte-order mark overrules an XML declaration, and any likeness to an archive.
        path.write_bytes(text.lstrip("\ufeff").encode("utf-8-sig", "replace"))
        try:
            return _gather(Part(path, "The text"), columns)
        except Question as question:
            offered = question.changes["columns"]
            # A choice that was made for other text does not matter when there is none to make.
            return read(text) if len(offered) == 1 else Reading(offered)
        except Refusal as refusal:
            raise Refusal(refusal.message, field="urls") from None


def _gather(file: Part, columns: Sequence[int | str]) -> Reading:
    reading = Reading()
    for entry in read_file(file, columns, _refuse_index):
        if isinstance(entry, Findings):
            reading.columns, reading.chosen = entry["columns"], entry["chosen_columns"]
        elif isinstance(entry, Notice):
            reading.warnings.append(entry.message)
        elif isinstance(entry, Rejected):
            reading.rejected.append(Skipped(trim(entry.entry), entry.reason))
        elif isinstance(entry, str) and trim(entry):
            reading.entries.append(trim(entry))
    return reading


def _refuse_index(_: list[str]) -> NoReturn:
    raise Refusal("It lists other sitemaps, which have to be fetched. Import it as a sitemap.")
