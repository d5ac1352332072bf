"""Answers as plain dictionaries: a serializer would cost more than the query."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from core.api.responses import verbatim
from core.money import as_number
from providers import engines
from sites import index_status
from submissions.models import REFUNDED, UNFINISHED, Status
from submissions.ordering.orders import Receipt
from submissions.queue import waits
from submissions.reports import batches
from submissions.reports.batches import Summary
from submissions.reports.listing import Row

_STATUS_NAMES = Status.names
_FIRST_FINAL = Status.SUCCESS.value


def receipt_json(receipt: Receipt) -> dict[str, Any]:
    batch = receipt.batch.as_json()
    return {
        "batch_id": batch["id"],
        "replayed": receipt.replayed,
        "accepted_count": batch["total"],
        "invalid_count": len(receipt.invalid),
        "duplicate_count": len(receipt.duplicates),
        "credit_cost": batch["credit_cost"],
        "remaining_balance": as_number(receipt.balance),
        "invalid": verbatim([entry.text for entry in receipt.invalid]),
        "duplicates": [entry.text for entry in receipt.duplicates],
        "submission_ids": list(receipt.batch.row_ids),
        "batch": batch,
    }


def batch_json(batch: Summary, details: bool) -> dict[str, Any]:
    if not details:
        return batch.as_json()
    waiting = waits.of_batches([batch.id]).values() if batch.queued or batch.processing else ()
    reasons = Counter(wait.reason for wait in waiting).most_common()
    return {
        **batches.in_full(batch),
        "not_before": min((wait.until for wait in waiting if wait.until), default=None),
        "waits": [{"reason": reason, "count": count} for reason, count in reasons],
    }


def index_statuses(rows: Sequence[Row]) -> list[index_status.Status]:
    return index_status.in_order([(row.account_id, row.url) for row in rows])


def row_details(rows: Sequence[Row]) -> Iterator[dict[str, Any]]:
    """What both `include=details` and the exports add."""
    waiting = waits.of_batches({row.batch_id for row in rows if row.status in UNFINISHED})
    for row in rows:
        wait = waiting.get(row.id) if row.status in UNFINISHED else None
        yield {
            "reason": row.reason or None,
            "refunded": as_number(row.price if row.status in REFUNDED else 0),
            "engines_promised": engines.names(row.promised),
            "engines_told": engines.names(row.told),
            "wait_reason": wait and wait.reason,
            "not_before": wait and wait.until,
        }


def rows_json(rows: Sequence[Row], details: bool) -> list[dict[str, Any]]:
    shown: list[dict[str, Any]] = [
        {
            "id": row.id,
            "batch_id": row.batch_id,
            "account_id": row.account_id,
            "url": row.url,
            "status": _STATUS_NAMES[row.status],
            "credits_used": as_number(row.price),
            "submitted_at": row.submitted_at,
            "updated_at": row.updated_at,
            "completed_at": row.updated_at if row.status >= _FIRST_FINAL else None,
        }
        for row in rows
    ]
    if details:
        for item, more, index in zip(shown, row_details(rows), index_statuses(rows), strict=True):
            item.update(more, index=index.as_json())
    return shown
