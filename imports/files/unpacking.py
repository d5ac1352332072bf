"""Opens an upload down to its text files and sitemaps. Content tells the format; names never do."""

import csv
import gzip
import json
import re
import subprocess
import sys
import zlib
from collections.abc import Generator
from dataclasses import dataclass, field, replace
from functools import partial
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from core.errors import Refusal
from imports.files import json_fields
from imports.preview import Notice

MAX_UNPACKED_BYTES = 2**30
# Lists of URLs shrink up to about 50 times. A bomb shrinks 1,000 times.
MAX_RATIO = 200
FREE_BYTES = 32 * 2**20
MAX_FILES = 2000
MAX_DEPTH = 3
MAX_LINES = 20_000_000
PIECE_BYTES = 2**20

FORMATS = "Upload a TXT, CSV, TSV, XLSX or JSON file, a sitemap, or a ZIP of these."
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_OTHER_FORMATS = {
    re.compile(pattern, re.DOTALL): name
    for pattern, name in {
        rb"%PDF": "a PDF",
        rb"\{\\rtf": "rich text",
        rb"Rar!|7z\xbc\xaf|BZh[1-9]1AY|\xfd7zXZ|.{257}ustar": "an archive other than ZIP or gzip",
        rb"\x89PNG|\xff\xd8\xff|GIF8": "an image",
    }.items()
}
_JSON = re.compile(r'\s*(?:\[\s*["{\[]|\{\s*")')
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_MARKUP = re.compile(r"\s*<(?!https?:)", re.IGNORECASE)

Progress = Generator[str | Notice, None, None]


class UnknownFormat(Refusal):
    """Fails an upload, but only skips a file inside a ZIP."""


@dataclass(frozen=True)
class Part:
    """`label` says where it lies inside the upload, and is empty for the upload itself."""

    path: Path
    name: str
    label: str = ""
    is_sitemap: bool = False
    is_sheet: bool = False


@dataclass
class Allowance:
    """What one upload may still unpack to, however its archives nest."""

    bytes: int
    files: int = MAX_FILES
    lines: int = MAX_LINES

    @classmethod
    def for_upload(cls, size: int) -> "Allowance":
        return cls(min(MAX_UNPACKED_BYTES, FREE_BYTES + MAX_RATIO * size))

    def spend_bytes(self, count: int) -> None:
        self.bytes -= count
        if self.bytes < 0:
            raise Refusal(
                f"It unpacks to more than {MAX_RATIO} times its size, or to more than 1 GB."
                " Import the URLs alone, or in parts."
            )

    def spend_files(self, count: int) -> None:
        self.files -= count
        if self.files < 0:
            raise Refusal(f"It holds more than {MAX_FILES:,} files or sheets.")

    def spend_lines(self, count: int) -> None:
        self.lines -= count
        if self.lines < 0:
            raise Refusal(f"It has more than {MAX_LINES:,} lines. Import it in parts.")


@dataclass
class Unpacker:
    """Its generators yield warnings, and "" while they work. What they find goes in `parts`."""

    folder: Path
    allowance: Allowance
    parts: list[Part] = field(default_factory=list)
    written: int = 0

    def open(self, part: Part, depth: int = 0) -> Progress:
        with part.path.open("rb") as file:
            head = file.read(4096)
        if head.startswith((b"PK\x03\x04", b"PK\x05\x06", b"\x1f\x8b")) and depth >= MAX_DEPTH:
            raise Refusal(f"Its archives are nested more than {MAX_DEPTH} deep.")
        if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            yield from self._open_zip(part, depth)
        elif head.startswith(b"\x1f\x8b"):
            yield from self._open_gzip(part, depth)
        elif head.startswith(b"\xd0\xcf\x11\xe0"):
            yield from self._open_workbook(part, part.path.stat().st_size)
        else:
            start = _text_of(head)
            if _JSON.match(start):
                self._open_json(part)
            else:
                self.parts.append(replace(part, is_sitemap=bool(_MARKUP.match(start))))

    def _open_json(self, part: Part) -> None:
        """Each field that holds URLs becomes a sheet of one column."""
        try:
            fields = json_fields.read(part.path)
        except Refusal as refusal:
            raise UnknownFormat(refusal.message) from None
        self.allowance.spend_files(len(fields))
        for name, values in fields.items():
            path = self._new_path()
            with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as sheet:
                csv.writer(sheet).writerows([value] for value in values)
            self.parts.append(Part(path, name, _within(part, name), is_sheet=True))

    def _open_gzip(self, part: Part, depth: int) -> Progress:
        try:
            with gzip.open(part.path) as packed:
                path = yield from self._copy(packed)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise Refusal(about(part, "Its gzip data is damaged or cut off.")) from None
        yield from self.open(Part(path, part.name.removesuffix(".gz"), part.label), depth + 1)

    def _open_zip(self, part: Part, depth: int) -> Progress:
        # Counted first, because opening an archive builds its whole directory in memory.
        with part.path.open("rb") as file:
            pieces = iter(partial(file.read, PIECE_BYTES), b"")
            self.allowance.spend_files(sum(piece.count(b"PK\x01\x02") for piece in pieces))
        try:
            with ZipFile(part.path) as archive:
                size = sum(member.file_size for member in archive.infolist())
                self.allowance.spend_bytes(size)
                _check_members(part, archive)
                if _WORKBOOK_PARTS & set(archive.namelist()):
                    yield from self._open_workbook(part, size)
                elif "[Content_Types].xml" in archive.namelist():
                    raise UnknownFormat(f"It is a document, not a spreadsheet. {FORMATS}")
                else:
                    self.allowance.spend_bytes(-size)  # Copying spends it.
                    yield from self._open_members(part, archive, depth)
        except (BadZipFile, EOFError, zlib.error, ValueError, NotImplementedError):
            raise Refusal(about(part, "Its ZIP or XLSX data is damaged or cut off.")) from None

    def _open_members(self, part: Part, archive: ZipFile, depth: int) -> Progress:
        for member in archive.infolist():
            name = PurePosixPath(member.filename)
            if member.is_dir() or name.name.startswith((".", "~$")) or "__MACOSX" in name.parts:
                continue
            with archive.open(member) as packed:
                path = yield from self._copy(packed)
            inner = Part(path, name.name, _within(part, member.filename))
            try:
                yield from self.open(inner, depth + 1)
            except UnknownFormat as refusal:
                yield Notice(f"{inner.label} was skipped. {refusal.message}")

    def _open_workbook(self, part: Part, unpacked_bytes: int) -> Progress:
        """In a process of its own: a sheet is loaded whole, and its size cannot be known first."""
        folder = self._new_path()
        folder.mkdir()
        memory = min(2 * 2**30, 192 * 2**20 + 4 * unpacked_bytes)
        command = [
            sys.executable,
            "-m",
            "imports.files.workbook",
            *map(str, (part.path, folder, memory)),
        ]
        silent = subprocess.DEVNULL
        child = subprocess.Popen(command, cwd=Path(__file__).parents[2], stderr=silent)
        try:
            while child.poll() is None:
                yield ""
                try:
                    child.wait(0.1)
                except subprocess.TimeoutExpired:
                    continue
        finally:
            child.kill()
            child.wait()
        if child.returncode:
            advice = "The workbook is too large to open. Save its URLs as CSV."
            raise Refusal(about(part, advice))
        outcome = json.loads((folder / "outcome.json").read_text())
        if "error" in outcome:
            raise Refusal(about(part, outcome["error"]))
        self.allowance.spend_files(len(outcome["sheets"]))
        for number, name in enumerate(outcome["sheets"]):
            self.parts.append(Part(folder / str(number), name, _within(part, name), is_sheet=True))
        self.allowance.spend_bytes(max(0, outcome["bytes"] - unpacked_bytes))

    def _copy(self, packed: IO[bytes] | BufferedIOBase) -> Generator[str, None, Path]:
        path = self._new_path()
        with path.open("wb") as copy:
            while piece := packed.read(PIECE_BYTES):
                self.allowance.spend_bytes(len(piece))
                copy.write(piece)
                yield ""
        return path

    def _new_path(self) -> Path:
        self.written += 1
        return self.folder / str(self.written)


def about(part: Part, message: str) -> str:
    return f"{part.label}: {message}" if part.label else message


def _within(part: Part, name: str) -> str:
    return f"{part.label} / {name}" if part.label else name


def _check_members(part: Part, archive: ZipFile) -> None:
    for member in archive.infolist():
        if member.flag_bits & 1:
            raise Refusal(about(part, "It is protected by a password. Save it without one."))
        # Other methods are unpacked in one go, whatever size they claim.
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise Refusal(about(part, "It uses an unusual compression. Zip it with Deflate."))


def _text_of(head: bytes) -> str:
    """Refuses what is not text."""
    for signature, name in _OTHER_FORMATS.items():
        if signature.match(head):
            raise UnknownFormat(f"It is {name}. {FORMATS}")
    text = head.decode(json.detect_encoding(head), "replace")
    if len(_CONTROL.findall(text)) > max(3, len(text) / 20):
        raise UnknownFormat(f"It is not text. {FORMATS}")
    return text
