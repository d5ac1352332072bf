"""The queue as a whole, for the operator. It reads no rows, and no lane that sleeps to a date."""

from datetime import datetime, timedelta

from django.db.models import Sum
from django.utils import timezone

from core import options
from core.db import sql
from providers.routing.router import NO_PROVIDER, NO_WAY
from submissions.models import Status, StatusCounts, Submission
from submissions.queue.restores import pause

STUCK_SECONDS = 120  # Longer than a provider's rate can make everything wait.
ASKED_AGAIN = "polls"  # The heartbeat of polls and resumptions, which make no new delivery.
_UNCLAIMED_SINCE = (
    "SELECT min(next_at) FROM submissions_lane WHERE line IS NULL"
    " UNION ALL SELECT min(next_at) FROM submissions_lane WHERE line IS NOT NULL"
)


def depth() -> dict[str, int]:
    sums = {status: Sum(status, default=0) for status in ("pending", "processing")}
    return StatusCounts.objects.filter(of_customers=False).aggregate(**sums)


def due_since() -> datetime | None:
    """When the most overdue URL fell due. A wait for a date or a known quota reset is no stall."""
    (since,) = sql.fetch_one(
        "SELECT min(since) FROM (SELECT min(due_at) AS since FROM submissions_delivery"
        f" WHERE due_at IS NOT NULL UNION ALL {_UNCLAIMED_SINCE} UNION ALL SELECT"
        f" (SELECT {sql.GREATEST}(due_at, coalesce(l.excused_until, due_at))"
        "  FROM submissions_parcel WHERE lane_id = l.id ORDER BY due_at LIMIT 1)"
        " FROM submissions_lane l WHERE account_id > 0 AND reason > '') AS waits"
    )
    return pause.counted_from(sql.aware(since)) if since and not pause.state().held else None


def stuck_since() -> datetime | None:
    """When work that is due last moved, if that is too long ago. A long backlog is not stuck."""
    due, moved = sql.fetch_one(
        "SELECT (SELECT min(since) FROM (SELECT min(due_at) AS since FROM submissions_delivery"
        f"  WHERE due_at IS NOT NULL UNION ALL {_UNCLAIMED_SINCE}) AS due), (SELECT max(at) FROM ("
        "  SELECT seen_at AS at FROM core_heartbeat WHERE name = %s"
        "  UNION ALL SELECT coalesce(closed_at, created_at) FROM submissions_delivery"
        "  WHERE id = (SELECT max(id) FROM submissions_delivery)) AS moves)",
        [ASKED_AGAIN],
    )
    if not due:
        return None
    since = pause.counted_from(max(sql.aware(due), sql.aware(moved or due)))
    patience = timedelta(seconds=max(STUCK_SECONDS, 2 * options.current().lease_seconds))
    return since if since + patience < timezone.now() else None


def stranded() -> dict[str, int]:
    """How many URLs have been due for a while with no provider to take them, by the cause."""
    return dict(
        sql.fetch_all(
            "SELECT detail, cast(sum(size) AS bigint) FROM submissions_lane l"
            " CROSS JOIN submissions_parcel p WHERE l.account_id > 0 AND l.reason > ''"
            f" AND (l.reason {sql.LIKE} OR detail = %s) AND lane_id = l.id AND due_at < %s"
            " GROUP BY detail ORDER BY detail",
            [
                NO_WAY.format(engines="%"),
                NO_PROVIDER,
                timezone.now() - timedelta(seconds=STUCK_SECONDS),
            ],
        )
    )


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
