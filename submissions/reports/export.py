"""Any search of rows as a download."""

from typing import Any

from django.http import StreamingHttpResponse

from core import exports
from submissions.api.rendering import index_statuses, row_details, rows_json
from submissions.reports import search as searching
from submissions.reports.listing import Row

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
    "engines_promised",
    "engines_told",
    "wait_reason",
    "not_before",
]


def download(
    search: searching.Search, kind: str, name: str = "submissions"
) -> StreamingHttpResponse:
    """`kind` is `csv` or `ndjson`."""
    chunks = map(present, searching.chunks(search, exports.CHUNK_ROWS))
    return exports.download(name, kind, COLUMNS, chunks)


def present(rows: list[Row]) -> list[dict[str, Any]]:
    shown = rows_json(rows, details=False)
    for item, more, index in zip(shown, row_details(rows), index_statuses(rows), strict=True):
        item.update(more)
        item["index_status"] = index.status
        item["index_reason"] = index.reason or None
        item["index_checked_at"] = index.checked_at
    return shown
