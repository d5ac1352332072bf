"""Any search of rows as a download."""

from typing import Any

from django.http import StreamingHttpResponse

from core import exports
from submissions import search as searching
from submissions.api.rendering import index_statuses, refunded, rows_json
from submissions.listing import Row

COLUMNS = [
    "id",
    "batch_id",
    "account_id",
    "url",
    "status",
    "reason",
    "credits_used",
    "submitted_at",
    "updated_at",
    "completed_at",
    "index_status",
    "index_reason",
    "index_checked_at",
    "refunded",
]


def download(
    search: searching.Search, kind: str, name: str = "submissions"
) -> StreamingHttpResponse:
    """`kind` is `csv` or `ndjson`."""
    chunks = map(present, searching.chunks(search, exports.CHUNK_ROWS))
    return exports.download(name, kind, COLUMNS, chunks)


def present(rows: list[Row]) -> list[dict[str, Any]]:
    shown = rows_json(rows, details=False)
    for row, item, index in zip(rows, shown, index_statuses(rows), strict=True):
        item["reason"] = row.reason or None
        item["refunded"] = refunded(row)
        item["index_status"] = index.status
        item["index_reason"] = index.reason or None
        item["index_checked_at"] = index.checked_at
    return shown
