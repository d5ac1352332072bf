"""Reading one batch, without the cost of a model instance."""

from collections import Counter
from datetime import datetime
from typing import Any, NamedTuple

from accounts.access.principals import Principal
from accounts.access.visibility import sees
from core.api.shapes import Credits, Shape, shown
from core.db import sql
from providers import engines
from providers.engines import Engines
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


COLUMNS = ", ".join(Summary._fields)


def summary(principal: Principal, batch_id: int) -> Summary:
    hosts = "hosts" if principal.hosts else "''"  # A wide batch has a thousand.
    row = sql.fetch_one(
        f"SELECT {COLUMNS}, {hosts} FROM submissions_batch WHERE id = %s", [batch_id]
    )
    if row is None or not sees(principal, batch := Summary(*row[:-1]), row[-1]):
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


class BatchCounts(Shape):
    """Read from a `Summary` or a model, as are those below."""

    id: int
    account_id: int
    status: BatchStatus
    total: int
    successful: int
    failed: int = shown("FAILED and CANCELLED rows; all were refunded.")
    pending: int = shown("`queued` plus `processing`.", source=lambda b: b.queued + b.processing)
    queued: int
    processing: int
    credit_cost: Credits = shown("Before refunds.")
    created_at: datetime
    completed_at: datetime | None


class ListedBatch(BatchCounts):
    name: str
    cancelled: int = shown("A part of `failed`.")
    refunded: Credits = shown("Credits given back.")
    engines: Engines = shown("Those that the order named, if any.")


class EngineCount(Shape):
    engine: str = shown(choices=engines.NAMES)
    promised: int = shown("URLs that were promised this engine.")
    told: int = shown("URLs that it has been told of.")


class EndedBatch(ListedBatch):
    by_engine: list[EngineCount] = shown("Without purged rows.", source=by_engine, ready=True)


def status_of(batch: Summary) -> BatchStatus:
    if batch.queued == batch.total:
        return BatchStatus.PENDING
    if batch.queued or batch.processing:
        return BatchStatus.PROCESSING
    if batch.successful:
        return BatchStatus.PARTIAL if batch.failed else BatchStatus.COMPLETED
    return BatchStatus.CANCELLED if batch.cancelled == batch.total else BatchStatus.FAILED
