"""Uploads and staged URLs, kept in the database in pieces small enough for short transactions."""

import zlib
from collections.abc import Iterator

from django.db.models import Max

from core.db import sql
from imports.models import Chunk

DISCARD_AT_ONCE = 50


def pack(data: bytes) -> bytes:
    return zlib.compress(data, 1)


def append(import_id: int, kind: Chunk.Kind, packed: bytes) -> None:
    sql.execute(
        "INSERT INTO imports_chunk (job_id, kind, data) VALUES (%s, %s, %s)",
        [import_id, kind.value, packed],
    )


def read(import_id: int, kind: Chunk.Kind) -> Iterator[tuple[int, bytes]]:
    """Each chunk's id and content, in order."""
    chunk_id = 0
    while row := sql.fetch_one(
        "SELECT id, data FROM imports_chunk WHERE job_id = %s AND kind = %s AND id > %s"
        " ORDER BY job_id, kind, id LIMIT 1",
        [import_id, kind.value, chunk_id],
    ):
        chunk_id = row[0]
        yield chunk_id, zlib.decompress(row[1])


def one(chunk_id: int) -> bytes:
    """Empty once it is discarded."""
    row = sql.fetch_one("SELECT data FROM imports_chunk WHERE id = %s", [chunk_id])
    return zlib.decompress(row[0]) if row else b""


def remove(chunk_id: int) -> None:
    sql.execute("DELETE FROM imports_chunk WHERE id = %s", [chunk_id])


def last_id(import_id: int) -> int:
    return Chunk.objects.filter(job=import_id).aggregate(last=Max("pk"))["last"] or 0


def discard_some(import_id: int, kind: Chunk.Kind, after_id: int = 0) -> int:
    """Return how many were deleted."""
    statement = (
        "DELETE FROM imports_chunk WHERE id IN"
        " (SELECT id FROM imports_chunk WHERE job_id = %s AND kind = %s AND id > %s LIMIT %s)"
    )
    return sql.execute(statement, [import_id, kind.value, after_id, DISCARD_AT_ONCE])
