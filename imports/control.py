"""What an import's owner decides: to pay for its preview, or to stop it."""

from django.db import transaction
from django.utils import timezone

from accounts import ledger
from accounts.models import Purpose
from core import options, tasks
from core.errors import Refusal
from core.jobs.leases import FREE
from core.money import as_number, format_credits
from imports import feeding, lifecycle
from imports.lifecycle import WrongState
from imports.models import Import, State
from imports.models.job import RUNNING, UNCONFIRMED
from submissions import intake
from submissions.orders import NoValidUrls

MAX_SPREAD_DAYS = 365


class CostChanged(Refusal):
    status, code = 409, "COST_CHANGED"


@transaction.atomic
def confirm(
    import_id: int, *, spread_days: int = 1, check_pages: bool = False, max_cost: int | None = None
) -> bool:
    """Take the whole cost as a hold, or nothing. Return False if that was done already.

    `max_cost` is the cost that was shown, in case somebody has chosen other columns since.
    """
    if not 1 <= spread_days <= MAX_SPREAD_DAYS:
        raise Refusal(f"Spread it over 1 to {MAX_SPREAD_DAYS} days.", field="spread_days")
    job = lifecycle.lock(import_id)
    if job.confirmed_at and (job.spread_days, job.check_pages) == (spread_days, check_pages):
        return False
    if job.state != State.READY:
        raise WrongState(job, f"be confirmed{' with other settings' if job.confirmed_at else ''}")
    job.unit_price = min(job.unit_price, options.current().url_price)
    payer = _check(job, max_cost)
    job.hold_id = ledger.charge(payer, Purpose.IMPORT, job.unit_price, job.accepted, hold=True)
    job.state, job.spread_days, job.check_pages = State.QUEUEING, spread_days, check_pages
    job.confirmed_at = job.due_at = timezone.now()
    job.save()
    tasks.wake(feeding.TASK)
    return True


def foreseen_refusal(job: Import) -> Refusal | None:
    """What confirming a ready import would be refused with now."""
    try:
        _check(job)
    except Refusal as refusal:
        return refusal
    return None


def _check(job: Import, max_cost: int | None = None) -> ledger.Payer:
    if not job.accepted:
        raise NoValidUrls("Every entry is invalid, repeated or already under way.")
    if job.accepted < (minimum := options.current().minimum_batch_size):
        raise Refusal(
            f"An import needs at least {minimum:,} new, valid URLs; this has {job.accepted:,}.",
            minimum_batch_size=minimum,
        )
    cost = job.accepted * min(job.unit_price, options.current().url_price)
    if max_cost is not None and cost > max_cost:
        raise CostChanged(
            f"The cost is now {format_credits(cost)} credits, more than was shown."
            " Nothing was charged; check it and confirm again.",
            credit_cost=as_number(cost),
        )
    payer = ledger.lock_payer(job.account_id)
    intake.check_open(payer)
    ledger.require(payer, cost)
    return payer


@transaction.atomic
def cancel(import_id: int) -> None:
    """What is not queued yet is refunded at once; a worker then cancels the waiting rows."""
    job = lifecycle.lock(import_id)
    if job.state in UNCONFIRMED:
        lifecycle.end(job.pk, State.CANCELLED)
    elif job.state in RUNNING:
        assert job.hold_id
        ledger.close_hold(job.hold_id, job.queued)
        Import.objects.filter(pk=job.pk).update(
            state=State.CANCELLING, lease=FREE, due_at=timezone.now()
        )
        tasks.wake(feeding.TASK)
    elif job.state != State.CANCELLED:
        raise WrongState(job, "be cancelled")
