"""The queue as a whole, for the operator. None of this reads more rows as the queue grows."""

from datetime import datetime

from django.db.models import Sum

from core import sql
from submissions.models import Status, Submission, Tally


def depth() -> dict[str, int]:
    sums = {status: Sum(status, default=0) for status in ("pending", "processing")}
    return Tally.objects.filter(of_customers=False).aggregate(**sums)


def due_since() -> datetime | None:
    """When the most overdue URL fell due. A wait for a date or a known quota reset is no stall."""
    (since,) = sql.fetch_one(
        "SELECT min(since) FROM (SELECT min(due_at) AS since FROM submissions_delivery"
        " WHERE due_at IS NOT NULL UNION ALL SELECT"
        f" (SELECT {sql.GREATEST}(due_at, coalesce(l.excused_until, due_at))"
        "  FROM submissions_parcel WHERE lane_id = l.id ORDER BY due_at LIMIT 1)"
        " FROM submissions_lane l) AS waits"
    )
    return sql.aware(since) if since else None


def oldest_waiting() -> Submission | None:
    # The list keeps the account in the ordering; see `listing.run_of_ids`.
    (row_id,) = sql.fetch_one(
        "SELECT min((SELECT id FROM submissions_submission"
        " WHERE account_id IN (t.account_id, t.account_id) AND status = %s"
        " ORDER BY account_id, id LIMIT 1))"
        " FROM submissions_tally t WHERE pending > 0 AND NOT of_customers",
        [Status.PENDING.value],
    )
    return Submission.objects.filter(pk=row_id).first() if row_id else None
