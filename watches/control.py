"""What a watch's owner can do to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts import ledger
from accounts.access import blocked_hosts, budgets
from accounts.access.principals import NotAllowed
from accounts.free_allowance import fetches, storage
from core.errors import NotFound, Refusal
from core.jobs import tasks
from core.jobs.leases import FREE
from fetching.sitemaps.reader import start_url
from imports.lifecycle import MAX_NAME_LENGTH
from imports.preview import storable
from providers.adapter import Action
from submissions.ordering import promises
from watches import footprint, rounds, sending
from watches.models import Outcome, Watch, WatchedSitemap

MAX_WATCHES = 1000
MIN_INTERVAL_MINUTES = 5
MAX_INTERVAL_MINUTES = 31 * 24 * 60
DISMISS_AT_ONCE = 5000


class AlreadyWatched(Refusal):
    status, code = 409, "ALREADY_WATCHED"


def watches_of(account_id: int) -> QuerySet[Watch]:
    return Watch.objects.filter(account_id=account_id, deleted_at=None).select_related("account")


@transaction.atomic
def create(
    account_id: int, url: str, name: str = "", key_id: int | None = None, **settings: Any
) -> Watch:
    """What it submits counts against the named key that made it, and keeps to its hosts."""
    blocked_hosts.refuse(url := start_url(url))
    ledger.lock_payer(account_id, key_id).hosts.require_urls([url])
    if earlier := watches_of(account_id).filter(url=url).first():
        raise AlreadyWatched("This address is watched already.", field="url", watch_id=earlier.pk)
    if watches_of(account_id).count() >= MAX_WATCHES:
        raise Refusal(f"An account can have at most {MAX_WATCHES:,} watches.")
    storage.require(account_id, footprint.WATCH_BYTES)
    watch = Watch(account_id=account_id, key_id=key_id, url=url, name=_name(name, url), **settings)
    promises.check(account_id, Action.UPDATE, watch.engines)
    watch.due_at = None if watch.paused else timezone.now()
    watch.save()
    WatchedSitemap.objects.create(watch=watch, url=url, owes_baseline=True)
    tasks.wake(rounds.TASK)
    return watch


def change(watch: Watch, key_id: int | None = None, **settings: Any) -> None:
    with _locked(watch):
        was_paused, interval = watch.paused, watch.interval_minutes
        terms = _terms(watch)
        if settings != {"paused": True}:
            _settle_who_spends(watch, key_id)
        if settings.get("engines", watch.engines) != watch.engines:
            promises.check(watch.account_id, Action.UPDATE, settings["engines"])
        for name, value in settings.items():
            setattr(watch, name, value)
        watch.name = _name(watch.name, watch.url)
        if watch.paused:
            _stop(watch)
        elif was_paused or (watch.held and terms != _terms(watch)):
            _hasten(watch)
        elif watch.interval_minutes != interval and watch.checked_at and not watch.running:
            watch.due_at = watch.checked_at + timedelta(minutes=watch.interval_minutes)


def _settle_who_spends(watch: Watch, key_id: int | None) -> None:
    """Whoever changes a watch whose key has ended takes it over."""
    if watch.key and watch.key.status != "ACTIVE":
        watch.key_id = key_id
    elif key_id and key_id != watch.key_id:
        budget = budgets.read(key_id)
        if budget.hosts or budget.cap is not None:
            raise NotAllowed(
                "This watch does not spend within this key's limits, so the key can only pause"
                " or delete it."
            )


def _terms(watch: Watch) -> tuple[int | str | None, ...]:
    """The settings that can hold URLs back."""
    return watch.spending_cap, watch.cap_period, watch.engines, watch.key_id


def check_now(watch: Watch) -> None:
    with _locked(watch):
        if watch.paused:
            raise Refusal("This watch is paused. Resume it first.")
        if not watch.held:
            fetches.require(watch.account_id)
        _hasten(watch)


def delete(watch: Watch) -> None:
    """What it has submitted goes on."""
    with _locked(watch):
        _stop(watch)
        watch.deleted_at = timezone.now()


def dismiss_held(watch: Watch) -> int:
    """Drop what is held back now, unsent. A later change of a URL counts again."""
    held = sending.held_urls(watch).filter(waiting_since__lte=timezone.now()).order_by("pk")
    count = 0
    while True:
        with _locked(watch):
            if not (ids := list(held.values_list("pk", flat=True)[:DISMISS_AT_ONCE])):
                return count
            sending.let_go(watch, ids)
            watch.refresh_from_db(fields=["held", "held_bytes"])
            count += len(ids)


@contextmanager
def _locked(watch: Watch) -> Iterator[None]:
    """Reads the watch afresh, and saves it afterwards."""
    with transaction.atomic():
        live = Watch.objects.filter(deleted_at=None).select_for_update(no_key=True)
        try:
            watch.refresh_from_db(from_queryset=live)
        except Watch.DoesNotExist:
            raise NotFound("There is no such watch.") from None
        yield
        watch.save()


def _hasten(watch: Watch) -> None:
    if watch.running:  # That round may have read the site, or the cap, as it was.
        watch.run_again = True
    else:
        watch.due_at = timezone.now()
        tasks.wake(rounds.TASK)


def _stop(watch: Watch) -> None:
    watch.lease = FREE
    watch.due_at, watch.running, watch.run_again = None, False, False
    watch.rounds.filter(status=Outcome.RUNNING).update(
        status=Outcome.PARTIAL,
        error="It was paused.",
        held=watch.held,
        bookmark={},
        ended_at=timezone.now(),
    )


def _name(name: str, url: str) -> str:
    name = name.strip() or url.partition("://")[2].removesuffix("/robots.txt")
    return storable(name, MAX_NAME_LENGTH)
