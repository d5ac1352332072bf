"""What the submission and batch endpoints answer."""

from collections import Counter
from datetime import datetime

from core.api.responses import verbatim
from core.api.shapes import Credits, Json, Shape, shown
from submissions.queue import waits
from submissions.reports.batches import BatchCounts, EndedBatch, Summary
from submissions.reports.rows import Submission


class Wait(Shape):
    reason: str
    count: int


class _Waiting(Shape):
    not_before: datetime | None = shown("When its waiting rows go next.")
    waits: list[Wait] = shown("Why rows wait.", ready=True)


class BatchInFull(EndedBatch, _Waiting):
    pass


class Batch(BatchCounts, details=BatchInFull):
    pass


def in_full(batch: Summary) -> Json:
    waiting = waits.of_batches([batch.id]).values() if batch.queued or batch.processing else ()
    reasons = Counter(wait.reason for wait in waiting).most_common()
    return EndedBatch.show(batch) | _Waiting.of(
        not_before=min((wait.until for wait in waiting if wait.until), default=None),
        waits=[{"reason": reason, "count": count} for reason, count in reasons],
    )


class Receipt(Shape):
    batch_id: int = shown(source="batch.id")
    replayed: bool = shown("If true, this call charged and queued nothing.")
    accepted_count: int = shown(source="batch.total")
    invalid_count: int = shown(source="invalid", spell=len)
    duplicate_count: int = shown(source="duplicates", spell=len)
    credit_cost: Credits = shown(source="batch.credit_cost")
    remaining_balance: Credits = shown(source="balance")
    invalid: list[str] = shown(
        "As they were sent.", spell=lambda entries: verbatim([entry.text for entry in entries])
    )
    duplicates: list[str] = shown(
        "In normal form.", spell=lambda entries: [entry.text for entry in entries]
    )
    submission_ids: list[int] = shown(source="batch.row_ids", spell=list)
    batch: Batch


class Pagination(Shape):
    page: int
    per_page: int
    total: int
    total_pages: int


class SubmissionPage(Shape):
    submissions: list[Submission]
    pagination: Pagination


class BatchSubmissionPage(SubmissionPage):
    batch_id: int
