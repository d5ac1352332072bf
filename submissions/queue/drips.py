"""A suspended account's drips pause.

Whenever a day's share falls due, the account's whole schedule moves on by a day. So nothing
expires, the pace is kept, and restoring the account has nothing to undo.
"""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from submissions.models import BatchStatus, Parcel


def _waiting() -> QuerySet[Parcel]:
    """Rows that were due at once are no drip: they go out like those of any other batch."""
    return Parcel.objects.filter(
        batch__account__is_active=False,
        batch__status__in=[BatchStatus.PENDING, BatchStatus.PROCESSING],
        batch__paced=True,
        delivery=None,
        since__gt=F("batch__created_at"),
    )


def any_due(account_id: int, now: datetime) -> bool:
    return _waiting().filter(batch__account=account_id, due_at__lte=now).exists()


@transaction.atomic
def postpone(account_id: int) -> None:
    drips = _waiting().filter(batch__account=account_id)
    locked = drips.select_for_update(no_key=True, of=["self"]).order_by("pk")
    first_due = min(locked.values_list("due_at", flat=True), default=None)
    if first_due and first_due <= (now := timezone.now()):
        shift = timedelta((now - first_due).days + 1)
        drips.update(due_at=F("due_at") + shift, since=F("since") + shift)


def postpone_all() -> None:
    """For held rows, which no claim comes across."""
    due = _waiting().filter(due_at__lte=timezone.now())
    for account_id in due.values_list("account_id", flat=True).distinct():
        postpone(account_id)
