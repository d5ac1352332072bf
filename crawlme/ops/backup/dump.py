"""Writing a backup, from one snapshot and beside a running service."""

import base64
import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import IO, Any

import orjson
from django.conf import settings
from django.db import connection
from django.utils import timezone

from core.db import schema, sql
from crawlme.ops.backup import FORMAT
from crawlme.ops.backup.tables import Columns, column_list, last_ids, tables_of

ROWS_A_LINE = 1000
# A row with a binary column can hold a whole page or a piece of a file.
LARGE_ROWS_A_LINE = 4


def dump(target: IO[bytes]) -> int:
    """Return the number of rows."""
    count = 0
    with _snapshot(), gzip.GzipFile("", "wb", compresslevel=1, fileobj=target) as packed:
        for line in _lines():
            options = orjson.OPT_NAIVE_UTC | orjson.OPT_APPEND_NEWLINE
            packed.write(orjson.dumps(line, default=_as_text, option=options))
            count += len(line) if isinstance(line, list) else 0
    return count


@contextmanager
def _snapshot() -> Iterator[None]:
    """Not `atomic`, which takes SQLite's write lock."""
    with connection.cursor() as cursor:
        if sql.POSTGRES:
            cursor.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            # Whoever reads our output may be slow.
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            cursor.execute("SET LOCAL enable_seqscan = on")
        else:
            cursor.execute("BEGIN DEFERRED")
    try:
        yield
    finally:
        connection.rollback()


def _lines() -> Iterator[Any]:
    history = schema.History()
    migrations = history.latest()
    yield {
        "format": FORMAT,
        "written_at": timezone.now(),
        "migrations": migrations,
        "secrets": [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS],
    }
    tables = tables_of(history.models_at(migrations))
    for table, columns in tables.items():
        yield {"table": table, "columns": list(columns)}
        yield from _rows(table, columns)
    yield {"last_ids": last_ids(tables)}


def _rows(table: str, columns: Columns) -> Iterator[list[Any]]:
    large = any(field.get_internal_type() == "BinaryField" for field in columns.values())
    with connection.chunked_cursor() as cursor:
        cursor.execute(f"SELECT {column_list(columns)} FROM {table}")
        while rows := cursor.fetchmany(LARGE_ROWS_A_LINE if large else ROWS_A_LINE):
            yield rows


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, Decimal):
        return str(value)
    raise TypeError
