"""What its owner can do to a standing order."""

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
from core.errors import IdempotencyConflict, NotFound, Refusal
from core.jobs import tasks
from core.jobs.leases import FREE
from fetching.sitemaps.reader import start_url
from imports.lifecycle import MAX_NAME_LENGTH
from imports.preview import storable
from providers.adapter import Action
from sites import inventory
from submissions.ordering import promises
from watches import footprint, rounds, sending
from watches.models import Ending, Outcome, Round, Stage, Waiting, Watch, WatchedSitemap, WatchedUrl
from watches.queue import entries, jumps, news, outcomes

MAX_WATCHES = 1000
MIN_INTERVAL_MINUTES = 5
MAX_INTERVAL_MINUTES = 31 * 24 * 60
MAX_FETCH_BUDGET = 2_000_000


class AlreadyWatched(Refusal):
    status, code = 409, "ALREADY_WATCHED"


class RoundRunning(Refusal):
    status, code = 409, "ROUND_RUNNING"


class NoJump(Refusal):
    status, code = 409, "NO_JUMP"


class JumpGrew(Refusal):
    status, code = 409, "JUMP_GREW"


def watches_of(account_id: int) -> QuerySet[Watch]:
    return Watch.objects.filter(account_id=account_id, deleted_at=None, site=None)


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
    with locked(watch):
        key_before, sent_changes = watch.key_id, watch.submit_changed
        if settings != {"paused": True}:
            settle_who_spends(watch, key_id)
        apply(watch, **settings)
        if watch.held and watch.key_id != key_before:
            hasten(watch)
        if watch.submit_changed and not sent_changes:
            watch.changes_since = timezone.now()
    if sent_changes and not watch.submit_changed:
        drop_unwanted(watch)


def apply(watch: Watch, **settings: Any) -> None:
    """To a locked watch."""
    was_paused, interval, terms = watch.paused, watch.interval_minutes, _terms(watch)
    if settings.get("engines", watch.engines) != watch.engines:
        promises.check(watch.account_id, Action.UPDATE, settings["engines"])
    for name, value in settings.items():
        setattr(watch, name, value)
    watch.name = _name(watch.name, watch.url)
    if watch.paused:
        stop(watch)
    elif was_paused or (watch.held and terms != _terms(watch)):
        hasten(watch)
    elif watch.interval_minutes != interval and watch.checked_at and not watch.checking:
        watch.due_at = watch.checked_at + timedelta(minutes=watch.interval_minutes)


def settle_who_spends(watch: Watch, key_id: int | None) -> None:
    """Whoever changes a watch whose key has ended takes it over."""
    if watch.key and watch.key.status != "ACTIVE":
        watch.key_id = key_id
    elif key_id and key_id != watch.key_id:
        budget = budgets.read(key_id)
        if budget.hosts or budget.cap is not None:
            raise NotAllowed(
                "This autopilot does not spend within this key's limits, so the key can only"
                " turn it off."
                if watch.site_id
                else "This watch does not spend within this key's limits, so the key can only"
                " pause or delete it."
            )


def _terms(watch: Watch) -> tuple[int | str | None, ...]:
    """The settings that can hold URLs back."""
    return watch.spending_cap, watch.cap_period, watch.engines, watch.key_id


def check_now(watch: Watch) -> None:
    with locked(watch):
        if watch.paused:
            raise Refusal("This watch is paused. Resume it first.")
        if not watch.held:
            fetches.require(watch.account_id)
        watch.look_again = True
        hasten(watch)


def order_round(
    watch: Watch,
    key_id: int | None,
    idempotency_key: str | None,
    max_cost: int,
    dry_run: bool = False,
) -> Round:
    """Start a round that spends up to `max_cost`, whatever the cap."""
    with locked(watch):
        keyed = watch.rounds.filter(idempotency_key=idempotency_key)
        if idempotency_key and (earlier := keyed.first()):
            if (earlier.max_cost, earlier.dry_run) != (max_cost, dry_run):
                raise IdempotencyConflict("This Idempotency-Key started a different round.")
            return earlier
        if watch.paused:
            raise Refusal("This watch is paused. Resume it first.")
        if watch.running or watch.rounds.filter(status=Outcome.RUNNING).exists():
            raise RoundRunning("A round of this watch is running. Ask again when it has ended.")
        settle_who_spends(watch, key_id)
        if not watch.held:
            fetches.require(watch.account_id)
        watch.look_again = True
        hasten(watch)
        return watch.rounds.create(
            max_cost=max_cost, dry_run=dry_run, idempotency_key=idempotency_key or ""
        )


def delete(watch: Watch) -> None:
    """What it has submitted goes on."""
    with locked(watch):
        stop(watch)
        watch.deleted_at = timezone.now()


def dismiss_held(watch: Watch) -> int:
    """Drop what is held back now, unsent. A later change of a URL counts again."""
    return _dismiss(watch, entries.held(watch))


def drop_jump(watch: Watch) -> int:
    _require_question(watch)
    return _dismiss(watch, entries.at(watch, Stage.ASKING))


def release_jump(watch: Watch, key_id: int | None = None, at_most: int | None = None) -> int:
    """`at_most` is the number that the owner saw, as a later round can add to a jump."""
    with locked(watch):
        _require_question(watch)
        settle_who_spends(watch, key_id)
        count = entries.at(watch, Stage.ASKING).update(stage=Stage.READY)
        if at_most is not None and count > at_most:
            raise JumpGrew(f"{count:,} URLs are waiting by now, so none was released.", urls=count)
        jumps.note_release(watch, count)
        vars(watch).update(sending.standing(watch, ""))
        hasten(watch)
    return count


def _require_question(watch: Watch) -> None:
    if not jumps.asked(watch):
        raise NoJump("No jump is waiting. It has been released or dropped, or has lapsed.")


def _dismiss(watch: Watch, rows: QuerySet[WatchedUrl]) -> int:
    count = 0
    for urls in entries.pieces(rows.filter(waiting_since__lte=timezone.now())):
        pages = inventory.read(watch.account_id, urls)
        with locked(watch), entries.editing(watch, urls) as found:
            for url, entry in found.items():
                count += entry.is_held
                if entry.is_held:
                    if entry.waiting == Waiting.NEW and url not in pages:
                        entry.look_at = None  # There is nothing that it could change from.
                    news.dismiss(watch, entry, pages.get(url))
    if count:
        _restate(watch, Ending.DROPPED)
    return count


def drop_unwanted(watch: Watch) -> None:
    """Drop what the settings no longer ask for. What the owner dismissed stays dismissed."""
    unsent = [stage for stage in Stage if stage not in (Stage.SENT, Stage.DISMISSED)]
    for urls in entries.pieces(entries.at(watch, *unsent)):
        with locked(watch), entries.editing(watch, urls) as found:
            rules = news.Rules(watch)
            for url, entry in found.items():
                if entry.stage in unsent and not rules.asks_for(url, entry.waiting):
                    entries.clear(entry)
    _restate(watch, Ending.DROPPED)


def _restate(watch: Watch, ending: Ending) -> None:
    """After URLs have left the queue. A refusal that holds the others is found by a round."""
    with locked(watch):
        question = jumps.asked(watch)
        jumps.recount(watch, ending)
        fields = sending.standing(watch, "")
        if not entries.at(watch, Stage.READY).exists():
            watch.held_reason, watch.needs_credits = fields["held_reason"], 0
        elif question and not jumps.asked(watch):
            watch.held_reason = watch.held_reason.removeprefix(jumps.in_words(question)).strip()
        watch.send_error = fields["send_error"]


@contextmanager
def locked(watch: Watch) -> Iterator[None]:
    """Reads the watch afresh, and saves it afterwards."""
    with transaction.atomic():
        live = Watch.objects.filter(deleted_at=None).select_for_update(no_key=True)
        try:
            watch.refresh_from_db(from_queryset=live)
        except Watch.DoesNotExist:
            raise NotFound("There is no such watch.") from None
        yield
        watch.save()


def hasten(watch: Watch) -> None:
    """Start a round, which also tries again what has had to wait."""
    if watch.paused:
        return
    outcomes.delayed(watch).update(not_before=timezone.now())
    if watch.running:  # That round may have read the site, or the cap, as it was.
        watch.run_again = True
    else:
        watch.due_at = timezone.now()
        tasks.wake(rounds.TASK)


def stop(watch: Watch, why: str = "It was paused.") -> None:
    watch.lease = FREE
    if watch.running and watch.counting_links:  # The links that it has read go with its round.
        watch.counting_links, watch.links_counted_at = False, None
    watch.due_at, watch.running, watch.run_again = None, False, False
    watch.rounds.filter(status=Outcome.RUNNING).update(
        status=Outcome.PARTIAL,
        error=why,
        held=watch.held,
        bookmark={},
        ended_at=timezone.now(),
    )


def _name(name: str, url: str) -> str:
    name = name.strip() or url.partition("://")[2].removesuffix("/robots.txt")
    return storable(name, MAX_NAME_LENGTH)
