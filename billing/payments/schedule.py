"""When purchases and buyers are next looked at."""

from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from billing.models import Buyer, Purchase
from core import options
from core.jobs import tasks
from core.jobs.leases import FREE

PURCHASES_TASK = "billing.reconcile"
BUYERS_TASK = "billing.low_balance"
LONGEST_WAIT = timedelta(hours=1)


def next_look(purchase: Purchase) -> datetime:
    """The older it is, the longer the wait."""
    now = timezone.now()
    shortest = timedelta(seconds=max(1, options.current().poll_seconds))
    return now + min(LONGEST_WAIT, max(shortest, (now - purchase.created_at) / 4))


def look_at(purchases: QuerySet[Purchase]) -> int:
    """A worker that has one loses it, since what it has read from Stripe may be out of date."""
    if count := purchases.update(due_at=timezone.now(), lease=FREE):
        tasks.wake(PURCHASES_TASK)
    return count


def attend_to(account_id: int, **changes: object) -> None:
    """The caller holds the account's lock."""
    changes |= {"due_at": timezone.now(), "lease": FREE}
    Buyer.objects.bulk_create(
        [Buyer(account_id=account_id, **changes)],
        update_conflicts=True,
        unique_fields=["account"],
        update_fields=list(changes),
    )
    tasks.wake(BUYERS_TASK)
