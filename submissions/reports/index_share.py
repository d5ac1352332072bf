"""How many of a batch's successful URLs are in the index."""

from typing import NamedTuple

from django.db.models import QuerySet

from providers.adapter import Action
from sites import index_status
from sites.models import IndexState
from submissions.models import Batch, Status, Submission


class IndexShare(NamedTuple):
    indexed: int
    not_indexed_ids: list[int]
    unknown: int

    @property
    def not_indexed(self) -> int:
        return len(self.not_indexed_ids)

    @property
    def percent(self) -> int | None:
        """Of those with a known status."""
        known = self.indexed + self.not_indexed
        return 100 * self.indexed // known if known else None


def sent_rows(batch: Batch) -> QuerySet[Submission]:
    rows = batch.rows.filter(status=Status.SUCCESS)
    return rows if batch.action == Action.UPDATE else rows.none()


def of(batch: Batch) -> IndexShare:
    """That a page was not indexed before it was sent says nothing of what the sending did."""
    rows = list(sent_rows(batch).values_list("pk", "url", "updated_at"))
    known = index_status.in_order([(batch.account_id, url) for _, url, _ in rows])
    indexed = sum(status.status == IndexState.INDEXED for status in known)
    out = [
        row_id
        for (row_id, _, sent_at), (status, _, at) in zip(rows, known, strict=True)
        if status == IndexState.NOT_INDEXED and at and at >= sent_at.replace(microsecond=0)
    ]
    return IndexShare(indexed, out, len(rows) - indexed - len(out))
