"""Submissions as the API, the dashboard and exports show them."""

from collections import namedtuple
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any

from django.http import StreamingHttpResponse

from core import exports
from core.api import listings
from core.api.shapes import Credits, Shape, like, shown
from core.db import paging
from providers.api.schema import IndexStatus
from providers.engines import Engines
from sites import index_status
from submissions.models import REFUNDED, UNFINISHED, Status
from submissions.queue import waits
from submissions.reports import search
from submissions.reports.listing import Row

COLUMNS = (
    "id batch_id account_id url status reason credits_used submitted_at updated_at completed_at"
    " index_status index_reason index_checked_at"
)
_FIRST_FINAL = Status.SUCCESS.value

_Detailed: Any = namedtuple("_Detailed", [*Row._fields, "wait", "known"])  # type: ignore[misc]


def detailed(rows: Sequence[Row]) -> list[Any]:
    """Each with its `wait`, if any, and what is `known` of its page in the index."""
    waiting = waits.of_batches({row.batch_id for row in rows if row.status in UNFINISHED})
    statuses = index_status.in_order([(row.account_id, row.url) for row in rows])
    return [
        _Detailed._make((*row, waiting.get(row.id) if row.status in UNFINISHED else None, known))
        for row, known in zip(rows, statuses, strict=True)
    ]


class _Plain(Shape):
    id: int
    batch_id: int
    account_id: int
    url: str
    status: Status = shown("SUCCESS means processed, not indexed.")
    credits_used: Credits = shown("What it was charged, before any refund.", source="price")
    submitted_at: datetime
    updated_at: datetime
    completed_at: datetime | None = shown(
        source=lambda row: row.updated_at if row.status >= _FIRST_FINAL else None
    )


class _Explained(_Plain):
    reason: str | None = shown("Why it failed.")
    refunded: Credits = shown(
        "Credits given back.",
        source=lambda row: row.price if row.status in REFUNDED or row.rebated else 0,
    )
    engines_promised: Engines = shown("Those that SUCCESS needs.", source="promised")
    engines_told: Engines = shown("Those told so far.", source="told")
    wait_reason: str | None = shown(
        "Why it has not ended yet.", source=lambda row: row.wait and row.wait.reason
    )
    not_before: datetime | None = shown(
        "The time that it waits for.", source=lambda row: row.wait and row.wait.until
    )


class SubmissionInFull(_Explained):
    index: IndexStatus = shown("Is it in the index?", source="known")


class Submission(_Plain, details=SubmissionInFull):
    pass


class FoundSubmission(_Explained, order=COLUMNS):
    index_status: str = shown("What a search engine's own API last said.", source="known.status")
    index_reason: str | None = like(IndexStatus.reason, source="known.reason")
    index_checked_at: datetime | None = shown(source="known.checked_at")


def found(wanted: search.Search) -> paging.Fetch[Any]:
    return paging.expanded(partial(search.find, wanted), detailed)


def download(wanted: search.Search, kind: str, name: str = "submissions") -> StreamingHttpResponse:
    pages = map(detailed, search.chunks(wanted, exports.CHUNK_ROWS))
    return listings.download(FoundSubmission, name, kind, pages)
