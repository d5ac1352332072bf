"""A program that writes each sheet of a workbook as CSV, with links in place of their labels.

Its arguments are the workbook, a folder for the sheets and `outcome.json`, and a memory limit.
It exits with 0 unless it ran out of memory, time or disk.
"""

import csv
import json
import posixpath
import re
import resource
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

from lxml import etree
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, PasswordError

from imports.files.cells import formula_target, holds_url

MAX_SECONDS = 180
MAX_SHEET_BYTES = 2**30
MAX_SHEETS = 2000

Links = dict[int, dict[int, str]]  # By row, then by column; both count from 0.


def convert(path: Path, folder: Path) -> dict[str, Any]:
    names: list[str] = []
    size = 0
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    sheet_files = _sheet_files(path)
    for name in book.sheet_names[: MAX_SHEETS + 1]:
        sheet = book.get_sheet_by_name(
            name, load_hyperlinks=name in sheet_files, load_merged_cells=False
        )
        links: Links = {}
        if name in sheet_files:
            for row, column, target in (
                *_attached_links(sheet),
                *_formula_links(path, sheet_files[name]),
            ):
                links.setdefault(row, {})[column] = target
        copy = folder / str(len(names))
        with copy.open("w", encoding="utf-8-sig", newline="") as text:
            csv.writer(text).writerows(_rows(sheet, links))
        names.append(name)
        if (size := size + copy.stat().st_size) > MAX_SHEET_BYTES:
            raise MemoryError
        del sheet
    return {"sheets": names, "bytes": size}


def _rows(sheet: CalamineSheet, links: Links) -> Iterator[list[Any]]:
    if sheet.start is None:
        return
    # Rows come from the sheet's first; cells, from its first used column.
    indent = [""] * sheet.start[1]
    for number, cells in enumerate(sheet.iter_rows()):
        row: list[Any] = [*indent, *cells]
        for column, target in links.get(number, {}).items():
            row += [""] * (column + 1 - len(row))
            shown = str(row[column])
            # Editing a cell leaves its old link behind, so a whole URL on show wins.
            if not holds_url(shown) or "..." in shown or "…" in shown:
                row[column] = target
        yield row


def _attached_links(sheet: CalamineSheet) -> Iterator[tuple[int, int, str]]:
    last_row, last_column = sheet.end or (0, 0)
    for link in sheet.hyperlinks:
        if link.target and holds_url(link.target):
            (top, left), (bottom, right) = link.range
            for row in range(top, min(bottom, last_row) + 1):
                for column in range(left, min(right, last_column) + 1):
                    yield row, column, link.target


def _formula_links(path: Path, sheet_file: str) -> Iterator[tuple[int, int, str]]:
    """The library gives a formula's result, which for HYPERLINK is only its label."""
    with ZipFile(path) as archive:
        with archive.open(sheet_file) as xml:
            pieces = iter(partial(xml.read, 2**20), b"")
            if not any(b"<f" in piece or b":f>" in piece for piece in pieces):
                return
        with archive.open(sheet_file) as xml:
            for _, row in etree.iterparse(xml, tag="{*}row", resolve_entities=False):
                for formula in row.iter("{*}f"):
                    place = re.fullmatch(r"([A-Z]{1,3})(\d+)", formula.getparent().get("r", ""))
                    if place and holds_url(target := formula_target(f"={formula.text}")):
                        yield int(place[2]) - 1, _column_number(place[1]), target
                row.clear()
                while row.getprevious() is not None:
                    del row.getparent()[0]


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1


def _sheet_files(path: Path) -> dict[str, str]:
    """Where an XLSX file keeps each sheet. Empty for other formats."""
    if not is_zipfile(path):
        return {}
    with ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        parser = etree.XMLParser(resolve_entities=False)
        book: Any = etree.fromstring(archive.read("xl/workbook.xml"), parser)
        relations: Any = etree.fromstring(archive.read("xl/_rels/workbook.xml.rels"), parser)
    targets = {
        relation.get("Id"): posixpath.normpath(posixpath.join("/xl", relation.get("Target", "")))
        for relation in relations
        if relation.get("Type", "").endswith("/worksheet")
    }
    return {
        sheet.get("name"): targets[value].lstrip("/")
        for sheet in book.iter("{*}sheet")
        for attribute, value in sheet.items()
        if attribute.endswith("}id") and value in targets
    }


def main(workbook: str, folder: str, memory: str) -> None:
    for limit, value in (
        (resource.RLIMIT_DATA, int(memory)),
        (resource.RLIMIT_CPU, MAX_SECONDS),
        (resource.RLIMIT_FSIZE, MAX_SHEET_BYTES),
        (resource.RLIMIT_CORE, 0),
    ):
        resource.setrlimit(limit, (value, value))
    try:
        outcome = convert(Path(workbook), Path(folder))
    except PasswordError:
        outcome = {"error": "It is protected by a password. Save it without one."}
    except (CalamineError, BadZipFile, KeyError, etree.XMLSyntaxError) as error:
        if "limit exceeded" in str(error):
            raise MemoryError from error
        outcome = {"error": "It is a damaged workbook, or not a spreadsheet. Save it as CSV."}
    (Path(folder) / "outcome.json").write_text(json.dumps(outcome))


if __name__ == "__main__":
    main(*sys.argv[1:])
