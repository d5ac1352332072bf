"""Reading one batch, without the cost of a model instance."""

from collections import Counter
from datetime import datetime
from typing import Any, NamedTuple

from accounts.access.principals import Principal
from accounts.access.visibility import sees
from core.db import sql
from core.money import as_number
from providers import engines
from submissions.models import Batch, BatchStatus


class Summary(NamedTuple):
    id: int
    account_id: int
    pool_id: int | None
    charge_id: int
    name: str
    first_id: int
    unit_price: int
    total: int
    queued: int
    created_at: datetime
    status: str = BatchStatus.PENDING.value
    processing: int = 0
    successful: int = 0
    failed: int = 0
    cancelled: int = 0
    purged: int = 0
    completed_at: datetime | None = None
    engines: int = 0
    discount: int = 0
    failed_discount: int = 0
    rebated: int = 0

    @property
    def credit_cost(self) -> int:
        return self.unit_price * self.total - self.discount

    @property
    def refunded(self) -> int:
        return self.unit_price * self.failed - self.failed_discount + self.rebated

    @property
    def row_ids(self) -> range:
        return range(self.first_id, self.first_id + self.total)

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "account_id": self.account_id,
            "status": self.status,
            "total": self.total,
            "successful": self.successful,
            "failed": self.failed,
            "pending": self.queued + self.processing,
            "queued": self.queued,
            "processing": self.processing,
            "credit_cost": as_number(self.credit_cost),
            "created_at": self.created_at,
            "completed_at": self.completed_at,
        }

    def as_detailed_json(self) -> dict[str, Any]:
        return {
            **self.as_json(),
            "name": self.name,
            "cancelled": self.cancelled,
            "refunded": as_number(self.refunded),
            "engines": engines.names(self.engines),
        }


COLUMNS = ", ".join(Summary._fields)


def summary(principal: Principal, batch_id: int) -> Summary:
    row = sql.fetch_one(f"SELECT {COLUMNS} FROM submissions_batch WHERE id = %s", [batch_id])
    if row is None or not sees(principal, batch := Summary(*row)):
        raise Batch.visibility.not_found()
    return batch


def by_engine(batch: Summary) -> list[dict[str, Any]]:
    """For each engine, how many of the batch's stored rows were promised it, and have told it."""
    promised: Counter[str] = Counter()
    told: Counter[str] = Counter()
    for promise, done, count in sql.fetch_all(
        "SELECT promised, told, count(*) FROM submissions_submission"
        " WHERE id BETWEEN %s AND %s GROUP BY promised, told",
        [batch.first_id, batch.row_ids[-1]],
    ):
        promised.update(dict.fromkeys(engines.names(promise), count))
        told.update(dict.fromkeys(engines.names(done), count))
    return [
        {"engine": name, "promised": promised[name], "told": told[name]}
        for name in engines.NAMES
        if promised[name] or told[name]
    ]


def in_full(batch: Summary) -> dict[str, Any]:
    """This reads the batch's rows, so lists make do with `as_detailed_json`."""
    return {**batch.as_detailed_json(), "by_engine": by_engine(batch)}


def status_of(batch: Summary) -> BatchStatus:
    if batch.queued == batch.total:
        return BatchStatus.PENDING
    if batch.queued or batch.processing:
        return BatchStatus.PROCESSING
    if batch.successful:
        return BatchStatus.PARTIAL if batch.failed else BatchStatus.COMPLETED
    return BatchStatus.CANCELLED if batch.cancelled == batch.total else BatchStatus.FAILED
