"""Lists as downloads, streamed in chunks so that memory stays flat."""

import codecs
import csv
import io
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from operator import itemgetter
from typing import Any

from django.http import StreamingHttpResponse

from core.api.responses import to_json
from core.db import sql
from core.errors import Refusal

MEDIA = {"csv": "text/csv; charset=utf-8", "ndjson": "application/x-ndjson"}
CHUNK_ROWS = 2000
# A spreadsheet that expects another separator ignores our quotes, and starts a cell after each of
# these. Marks that are there already are passed over, so that adding one can be undone.
_FORMULA = r"""(?=(?:[^\S\t\r\n]|["'])*+[=+\-@＝＋－＠])"""
_TO_MARK = re.compile(rf"(?:^|(?<=[;\t\r\n])){_FORMULA}")
_MARK = re.compile(rf"(?<=;)'{_FORMULA}")
_SPELLED_AS_JSON = (datetime, bool, dict, list)

Chunks = Iterable[Sequence[Mapping[str, Any]]]


def kind_in(query: Mapping[str, Any]) -> str | None:
    """The kind of download that a query string asks for, if any."""
    kind = query.get("format", "").strip().lower()
    if kind not in ("", "json", *MEDIA):
        raise Refusal("format must be json, csv or ndjson.", field="format")
    return kind if kind in MEDIA else None


def download(
    name: str, kind: str, columns: Sequence[str], chunks: Chunks, *, spool: bool = False
) -> StreamingHttpResponse:
    """`kind` is a key of MEDIA. Each chunk should be one short query.

    Chunks that come from one open cursor need `spool`, so that no reader can keep it open.
    """
    pieces = _csv(columns, chunks) if kind == "csv" else _ndjson(columns, chunks)
    if spool:
        pieces = _spooled(pieces)
    headers = {"Content-Disposition": f'attachment; filename="{name}.{kind}"'}
    return StreamingHttpResponse(_released(pieces), content_type=MEDIA[kind], headers=headers)


def _released(pieces: Iterable[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        sql.release()  # The reader may be slow.
        yield piece


def _spooled(pieces: Iterable[bytes]) -> Iterator[bytes]:
    with tempfile.TemporaryFile() as spool:
        spool.writelines(pieces)
        spool.seek(0)
        while piece := spool.read(2**18):
            yield piece


def _ndjson(columns: Sequence[str], chunks: Chunks) -> Iterator[bytes]:
    for chunk in chunks:
        items = ({name: item[name] for name in columns} for item in chunk)
        yield b"".join([to_json(item) + b"\n" for item in items])


def _csv(columns: Sequence[str], chunks: Chunks) -> Iterator[bytes]:
    # Without the mark, Excel reads the file in the machine's own code page.
    yield codecs.BOM_UTF8 + f"{','.join(columns)}\r\n".encode()
    for chunk in chunks:
        cells = (_cells(map(itemgetter(column), chunk)) for column in columns)
        yield _lines(zip(*cells, strict=True))


def _lines(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue().encode()


def _cells(column: Iterable[Any]) -> Iterator[Any]:
    """Most values are the same as the one above, whose cell serves again."""
    above = cell = None
    for value in column:
        if value != above:
            above, cell = value, _cell(value)
        yield cell


def _cell(value: Any) -> Any:
    if isinstance(value, _SPELLED_AS_JSON):
        value = to_json(value).decode().strip('"')
    return _as_text(value) if isinstance(value, str) else value


def _as_text(text: str) -> str:
    """With a `'` wherever a spreadsheet could see the start of a formula."""
    if text[:1].isalnum() and ";" not in text and text.isprintable():
        return text
    return _TO_MARK.sub("'", text)


def unmarked(url: str) -> str:
    """A URL from one of our CSV files, as it was before it was written there."""
    return _MARK.sub("", url)
