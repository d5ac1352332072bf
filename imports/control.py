"""What an import's owner decides: to pay for its preview, or to stop it."""

from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from accounts import activity, holds, ledger
from accounts.access.tenants import slow_request
from accounts.models import Account, Purpose
from core import options
from core.errors import Refusal
from core.jobs import tasks
from core.jobs.leases import FREE
from core.money import as_number, format_credits
from imports import chunks, feeding, lifecycle
from imports.lifecycle import WrongState
from imports.models import RUNNING, UNCONFIRMED, Chunk, Import, State
from providers.adapter import Action
from providers.routing.eligible_providers import EligibleProviders
from submissions import intake, interventions
from submissions.feeding import close_hold, set_aside
from submissions.ordering import pricing, promises
from submissions.ordering.orders import MAX_DAYS, NoValidUrls


class Settings(NamedTuple):
    spread_days: int
    check_pages: bool
    engines: int


class CostChanged(Refusal):
    status, code = 409, "COST_CHANGED"


def confirm(
    import_id: int,
    *,
    spread_days: int = 1,
    check_pages: bool = False,
    engines: int = 0,
    max_cost: int | None = None,
    key_id: int | None = None,
) -> bool:
    """Take the whole cost as a hold, or nothing. Return False if that was done already.

    If it is short only of what other jobs have set aside, it waits for that, unpaid.
    `max_cost` is the cost that was shown, in case somebody has chosen other columns since.
    """
    if not 1 <= spread_days <= MAX_DAYS:
        raise Refusal(f"Spread it over 1 to {MAX_DAYS} days.", field="spread_days")
    # This may read a million URLs, so it comes before any lock.
    for ready in Import.objects.filter(pk=import_id, state=State.READY):
        _check_engines(ready, engines)
    return _pay(import_id, Settings(spread_days, check_pages, engines), max_cost, key_id)


@transaction.atomic
def _pay(import_id: int, settings: Settings, max_cost: int | None, key_id: int | None) -> bool:
    job = lifecycle.lock(import_id)
    if job.confirmed_at and (job.spread_days, job.check_pages, job.engines) == settings:
        return False
    if job.state != State.READY:
        raise WrongState(job, f"be confirmed{' with other settings' if job.confirmed_at else ''}")
    max_cost = job.cost if max_cost is None else max_cost
    job.unit_price = unit_price(job, settings.engines)
    payer = _check(job, job.cost, key_id, max_cost)
    job.hold_id = set_aside(payer, Purpose.IMPORT, job.unit_price, job.accepted)
    job.state = State.QUEUEING
    job.spread_days, job.check_pages, job.engines = settings
    job.confirmed_at = job.due_at = timezone.now()
    job.save()
    tasks.wake(feeding.TASK)
    return True


def unit_price(job: Import, engines: int) -> int:
    """The preview's price holds, unless it has fallen or dearer engines are named."""
    usual, chosen = pricing.highest(job.account_id), pricing.highest(job.account_id, engines)
    return chosen if chosen > usual else min(chosen, job.unit_price)


def foreseen_refusal(job: Import, engines: int = 0, key_id: int | None = None) -> Refusal | None:
    """What confirming a ready import would be refused with now."""
    try:
        _check_engines(job, engines)
        _check(job, job.accepted * unit_price(job, engines), key_id)
    except Refusal as refusal:
        return refusal
    return None


def _check_engines(job: Import, engines: int) -> None:
    promises.check(job.account_id, Action.UPDATE, engines)
    if engines and not EligibleProviders(job.account_id).tells_everywhere(Action.UPDATE, engines):
        with slow_request(job.account_id):
            for _, urls in chunks.read(job.pk, Chunk.Kind.URLS):
                promises.check(job.account_id, Action.UPDATE, engines, urls.decode().split("\n"))


def _check(job: Import, cost: int, key_id: int | None, max_cost: int | None = None) -> ledger.Payer:
    if not job.accepted:
        raise NoValidUrls("Every entry is invalid, repeated or already under way.")
    if job.accepted < (minimum := options.current().minimum_batch_size):
        raise Refusal(
            f"An import needs at least {minimum:,} new, valid URLs; this has {job.accepted:,}.",
            minimum_batch_size=minimum,
        )
    if max_cost is not None and cost > max_cost:
        raise CostChanged(
            f"The cost is now {format_credits(cost)} credits, more than was shown."
            " Nothing was charged; check it and confirm again.",
            credit_cost=as_number(cost),
        )
    payer = ledger.lock_payer(job.account_id, key_id)
    intake.check_open(payer)
    holds.require_in_sight(payer, cost)
    return payer


@transaction.atomic
def cancel(import_id: int, actor: Account | None = None) -> None:
    """What is not queued yet is refunded at once; a worker then cancels the waiting rows."""
    job = lifecycle.lock(import_id)
    if job.state in UNCONFIRMED:
        lifecycle.end(job.pk, State.CANCELLED)
    elif job.state in RUNNING:
        assert job.hold_id
        close_hold(job.hold_id, job.queued)
        waiting = job.batches.filter(queued__gt=0).values_list("pk", flat=True)
        interventions.record(waiting, actor, f"cancelled import {job.pk}", timezone.now())
        Import.objects.filter(pk=job.pk).update(
            state=State.CANCELLING, lease=FREE, due_at=timezone.now()
        )
        tasks.wake(feeding.TASK)
    elif job.state == State.CANCELLED:
        return
    else:
        raise WrongState(job, "be cancelled")
    if actor and actor.pk != job.account_id:
        activity.record(job.account, f"Cancelled import {job.pk}", actor)
