"""Answers as plain dictionaries: a serializer would cost more than the query."""

from collections.abc import Sequence
from typing import Any

from core.api.responses import verbatim
from core.money import as_number
from providers import index_status
from submissions import listing
from submissions.batches import Summary
from submissions.listing import Row
from submissions.models import REFUNDED, Status
from submissions.orders import Receipt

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
    not_before = min(listing.not_before([batch.id]).values(), default=None)
    return {**batch.as_detailed_json(), "not_before": not_before}


def index_statuses(rows: Sequence[Row]) -> list[index_status.Status]:
    return index_status.in_order([(row.account_id, row.url) for row in rows])


def refunded(row: Row) -> float:
    return as_number(row.price if row.status in REFUNDED else 0)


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
        waits = listing.not_before({row.batch_id for row in rows if row.status == Status.PENDING})
        for row, item, index in zip(rows, shown, index_statuses(rows), strict=True):
            item.update(reason=row.reason or None, not_before=waits.get(row.id))
            item.update(refunded=refunded(row), index=index.as_json())
    return shown
