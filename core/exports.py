"""Lists as downloads, streamed in chunks so that memory stays flat."""

import csv
import io
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from django.http import StreamingHttpResponse

from core import sql
from core.api.responses import to_json
from core.errors import Refusal

MEDIA = {"csv": "text/csv; charset=utf-8", "ndjson": "application/x-ndjson"}
CHUNK_ROWS = 2000
_FORMULA_STARTS = ("=", "+", "-", "@")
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
    yield _lines([columns])
    for chunk in chunks:
        yield _lines([_cell(item[column]) for column in columns] for item in chunk)


def _lines(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        # A spreadsheet would run it as a formula.
        return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value
    if isinstance(value, _SPELLED_AS_JSON):
        return to_json(value).decode().strip('"')
    return value
