"""Closing an account. Access ends at once; a job then ends its work and erases its data."""

import logging
import time
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from accounts import activity, ledger, lifecycle, mail
from accounts.fronts.front import front_of
from accounts.models import Account, Role
from accounts.people import members
from billing.models import Purchase, State
from core.db import sql
from core.errors import Refusal
from core.jobs import purging, tasks
from core.jobs.leases import Lease
from core.jobs.runner import Kind
from core.money import format_credits
from leaving import open_work, tables
from leaving.models import Closure

logger = logging.getLogger(__name__)

TASK = "leaving.close"
# A second erasure takes what a worker stored during the first, and quotas that have lapsed since.
AGAIN_AFTER = timedelta(days=2)
WAITS = (timedelta(seconds=5), timedelta(hours=1))
FAREWELL = (
    "The account {} has been closed. Its waiting work is cancelled, and its URLs and personal data"
    " are being erased. This cannot be undone."
)


class CannotClose(Refusal):
    status, code = 409, "CANNOT_CLOSE"


def open_customers(account: Account) -> int:
    return account.customers.filter(closed_at=None).count()


def obstacle(account: Account) -> str:
    """What must be settled before the account can close, if anything."""
    if account.role == Role.ADMIN:
        return "An admin's account cannot be closed. Another admin can change its role first."
    if account.debt:
        return (
            f"The account owes {format_credits(account.debt)} credits. New credits pay that, and so"
            " do refunds for work that you cancel."
        )
    if Purchase.objects.filter(account=account, status=State.PROCESSING).exists():
        return "A payment is on its way. The account can close once it has arrived or failed."
    return ""


@transaction.atomic
def close(account: Account, actor: Account | None, *, with_customers: bool = False) -> None:
    family = Account.objects.filter(Q(pk=account.pk) | Q(reseller=account), closed_at=None)
    list(family.select_for_update(no_key=True).order_by("pk").values_list("pk"))
    account.refresh_from_db()
    account.require_open()
    if reason := obstacle(account):
        raise CannotClose(reason)
    if not with_customers and (count := open_customers(account)):
        raise CannotClose(
            f"Its customers cannot go on without it, and {count:,} of their accounts are open."
            " Close them with it, or one by one first.",
            field="with_customers",
        )
    Closure.objects.bulk_create([Closure(account_id=pk) for pk in family.values_list(flat=True)])
    family.update(closed_at=timezone.now(), is_active=False, api_access_requested_at=None)
    activity.record(account, tables.CLOSED, actor)
    tasks.wake(TASK)


def _advance(lease: Lease[Closure]) -> None:
    closure, account = lease.job, lease.job.account
    _send_people_away(account)
    if waiting_for := open_work.end(account, lease.pulse) or _customers_left(account):
        shortest, longest = WAITS
        wait = min(longest, max(shortest, (timezone.now() - account.closed_at) / 4))  # type: ignore[operator]
        lease.release(timezone.now() + wait, waiting_for=waiting_for)
        return
    if account.reseller:
        _return_allowance(account.reseller, account)
    began = time.monotonic()
    for _ in tables.erase(account.pk):
        lease.pulse()
        sql.release()
        if purging.pause_after_step(began, purging.DUTY) or lease.over():
            lease.release(waiting_for="")
            return
        began = time.monotonic()
    if closure.erased_at:
        lease.delete()
        return
    with lease.transaction():
        name = lifecycle.unused_name(f"Closed account {account.pk}")
        Account.objects.filter(pk=account.pk).update(name=name)
        lease.release(timezone.now() + AGAIN_AFTER, erased_at=timezone.now(), waiting_for="")


def _send_people_away(account: Account) -> None:
    if settings.MAIL_ENABLED and members.owners(account).exists():
        farewell = FAREWELL.format(account)
        try:
            mail.send(front_of(account), members.addresses(account), "Account closed", farewell)
        except OSError as error:
            logger.warning("The owners of account %s were not told: %r", account.pk, error)
    members.remove_everyone(account)


def _customers_left(account: Account) -> str:
    unerased = Closure.objects.filter(account__reseller=account, erased_at=None)
    return "Its customers' accounts" if unerased.exists() else ""


@transaction.atomic
def _return_allowance(reseller: Account, customer: Account) -> None:
    """Any other balance stays on the books, for a later refund of its payment to take."""
    if left := ledger.lock_payer(customer.pk).balance:
        ledger.grant_allowance(reseller, customer, -left)


CLOSING = Kind(TASK, Closure.objects.all, _advance, threads=2, share=1)
