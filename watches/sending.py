"""Submits a standing order's waiting URLs, as far as its cap and the balance allow."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import F, QuerySet, Sum
from django.utils import timezone

from accounts import holds, ledger
from accounts.ledger import Payer
from core import options, periods
from core.errors import InsufficientCredits, Refusal
from core.jobs.leases import Interrupted, Lease
from core.money import format_credits
from providers.adapter import Action
from providers.index_checks import inspections
from providers.routing.eligible_providers import EligibleProviders
from sites import inventory
from sites.index_status import ASKED_FOR
from sites.models import Evidence, Page
from submissions import intake
from submissions.models import Submission
from submissions.ordering import pricing, promises, screening
from submissions.ordering.orders import NoValidUrls, Order
from watches.finding import unindexed
from watches.finding.looks import Looks
from watches.models import BY_GOOGLES_STATUS, Round, Stage, Waiting, Watch, WatchBatch, WatchedUrl
from watches.queue import entries, jumps, news

STATUS_LASTS = timedelta(days=2)  # An older word from Google is not worth a credit.
ASKED_AHEAD = 50  # While so many pages wait for Google's answer, it is asked about no more.
ANSWER_WAIT, LATE_ANSWER_WAIT = timedelta(minutes=15), timedelta(hours=6)


class _Kind(NamedTuple):
    """What URLs must share to go in one batch."""

    action: Action
    engines: int


def spent(watch: Watch) -> int:
    """In this period, less refunds."""
    batches = watch.batches.filter(created_at__gte=periods.start(watch.cap_period))
    net = F("batch__unit_price") * (F("batch__total") - F("batch__failed"))
    net -= F("batch__discount") - F("batch__failed_discount") + F("batch__rebated")
    return int(batches.aggregate(net=Sum(net, default=0))["net"])


def charged(round: Round) -> int:
    """Before refunds."""
    batches = (link.batch for link in round.batches.all())
    return sum(batch.unit_price * batch.total - batch.discount for batch in batches)


def standing(watch: Watch, refusal: str) -> dict[str, Any]:
    """The fields that say why URLs are held, as a round leaves them."""
    question = jumps.asked(watch)
    reasons = [
        jumps.in_words(question) if question else "",
        refusal if entries.at(watch, Stage.READY, Stage.FOUND).exists() else "",
        _first_note(watch, Stage.DELAYED),
    ]
    failure = _first_note(watch, Stage.FAILED)
    return {"held_reason": " ".join(filter(None, reasons)) or failure, "send_error": failure}


def _first_note(watch: Watch, stage: Stage) -> str:
    row = _in_turn(watch, stage).first()
    what = "could not be sent" if stage == Stage.FAILED else "has to wait"
    return f"{row.url} {what}, and is tried again. {row.note}" if row else ""


def _in_turn(watch: Watch, stage: Stage = Stage.READY) -> QuerySet[WatchedUrl]:
    return entries.at(watch, stage).order_by("rank", "waiting_since", "pk")


def _sendable(watch: Watch) -> QuerySet[WatchedUrl]:
    """In turn. A small budget must not spend a site's inspections on pages that it cannot send."""
    asked = entries.at(watch, Stage.DELAYED).filter(note=_ASKING_GOOGLE)
    if asked[ASKED_AHEAD - 1 :].exists():
        return _in_turn(watch).exclude(waiting__in=BY_GOOGLES_STATUS)
    return _in_turn(watch)


def send_waiting(lease: Lease[Watch], round: Round, looks: Looks) -> str:
    """Each page is looked at in the round that sends it. Return why some are still held back."""
    ahead = needed = 0
    try:
        if round.max_cost is not None and not round.batches.exists():
            _weigh_order(lease, round, round.max_cost)
        while True:
            with lease.transaction(needs_credits=0):
                # Read under the lock: its owner may have lowered the cap since the claim.
                watch = Watch.objects.get(pk=lease.job.pk)
                if not (first := _sendable(watch).first()):
                    return ""
                kind = _kind_of(news.Rules(watch), first)
                needed = pricing.highest(watch.account_id, kind.engines)
                unchecked = _send_next(watch, round, kind, needed, ahead)
            # Where page after page turns out not worth sending, more are looked at each time.
            had_looked, ahead = ahead > 0, min(2 * len(unchecked), entries.AT_ONCE)
            if lease.over() and (had_looked or not unchecked):
                raise Interrupted
            if unchecked:
                if had_looked:  # So those that are checked have gone.
                    looks.require_fetches()
                looks.before_sending(unchecked)
    except Refusal as refusal:
        if isinstance(refusal, InsufficientCredits):
            with lease.transaction():
                if ledger.lock_payer(lease.job.account_id).funds < needed:
                    lease.update(needs_credits=needed)
        return refusal.message


def _weigh_order(lease: Lease[Watch], round: Round, max_cost: int) -> None:
    """A round that was ordered begins to send only if its maximum covers all that is ready."""
    with lease.transaction():
        ready = entries.at(lease.job, Stage.READY).count()
        cost = ready * pricing.highest(lease.job.account_id, lease.job.engines)
        Round.objects.filter(pk=round.pk).update(ready=ready, ready_cost=cost)
    if round.dry_run:
        raise Refusal("The last round was a dry run, so it sent nothing.")
    if cost > max_cost:
        raise Refusal(
            f"Sending them costs up to {format_credits(cost)} credits, and the last round could"
            f" spend {format_credits(max_cost)}."
        )


def _kind_of(rules: news.Rules, entry: WatchedUrl) -> _Kind:
    action = Action.DELETE if entry.waiting == Waiting.GONE else Action.UPDATE
    return _Kind(action, rules.engines_for(entry.waiting))


def _send_next(watch: Watch, round: Round, kind: _Kind, price: int, ahead: int) -> list[str]:
    """Send one batch, or return the URLs that must first be looked at.

    `ahead` is set just after a look. Then those that have been checked go without the rest.
    """
    rules, payer = news.Rules(watch), ledger.lock_payer(watch.account_id, watch.key_id)
    room = _room(watch, round, payer, price)
    count = options.current().maximum_batch_size
    if price:
        count = min(count, min(room, payer.available) // price)
    turn = list(_sendable(watch)[: max(count, ahead)])
    urls = [e.url for e in turn[:count] if e.looked_in == round.pk and _kind_of(rules, e) == kind]
    unchecked = [entry.url for entry in turn if entry.looked_in != round.pk]
    if not urls or (unchecked and not ahead):
        return unchecked
    pages = inventory.read(watch.account_id, urls)
    with entries.editing(watch, urls) as rows:
        for url, page in pages.items():
            rules.confirm(rows[url], page)
        _delay_the_unready(watch, payer, kind, rows, pages)
        if ready := [url for url in urls if rows[url].is_held and rows[url].stage == Stage.READY]:
            order = Order(
                ready,
                action=kind.action,
                name=watch.name,
                check_pages=watch.check_pages,
                engines=kind.engines,
                skip_under_way=True,
                max_cost=room,
            )
            sent = _submit(watch, round, _with_quick_edits(watch, order, rows, pages))
            rules.counts.update(submitted=len(sent), skipped=len(ready) - len(sent))
            sent |= _sent_by_others(watch, [url for url in ready if url not in sent])
            for url in ready:
                entries.put(rows[url], Stage.SENT)
                rows[url].submission = sent.get(url)
    rules.report_to(round)
    stale = [url for url, row in rows.items() if row.note == _ASKING_GOOGLE]
    if stale:
        unindexed.ask_google(watch.account_id, stale)
    return []


def _room(watch: Watch, round: Round, payer: Payer, price: int) -> int:
    """What is left of the cap. It refuses if not even one URL can be paid for."""
    what, cap = ("autopilot", "budget") if watch.site_id else ("watch", "cap")
    if payer.budget and not payer.budget.works:
        raise Refusal(
            f"The key “{payer.budget.name}”, which made this {what}, is revoked or has expired."
            f" Save the {what} to go on without it."
        )
    if round.max_cost is not None:
        if (room := round.max_cost - charged(round)) < price:
            raise Refusal("The last round reached its maximum cost.")
    elif (room := max(0, watch.spending_cap - spent(watch))) < price:
        if not (watch.spending_cap or watch.site_id):
            raise Refusal(
                "The cap is 0 credits. Raise it, or send them with crawlme-client submit --changed."
            )
        raise Refusal(
            f"The {cap} of {format_credits(watch.spending_cap)} credits a {watch.cap_period} is"
            " used up. Raise it, or wait until it renews."
        )
    holds.require(payer, price)
    return room


_ASKING_GOOGLE = "Google is first asked whether it has indexed the page by now."


def _delay_the_unready(
    watch: Watch, payer: Payer, kind: _Kind, rows: entries.Entries, pages: Mapping[str, Page]
) -> None:
    """Each stays held, with its reason, and holds up no other."""
    eligible = EligibleProviders(watch.account_id)
    ready = {url: row for url, row in rows.items() if row.is_held and row.stage == Stage.READY}
    lost = set(promises.unreachable(eligible, kind.action, kind.engines, list(ready)))
    by_status = [url for url, row in ready.items() if row.waiting in BY_GOOGLES_STATUS]
    inspectable = set(inspections.inspectable(eligible, by_status))
    for url, row in ready.items():
        page = pages.get(url)
        try:
            payer.hosts.require_urls([url])
            if url in lost:
                promises.check_with(eligible, kind.action, kind.engines, [url])
        except Refusal as refusal:
            entries.delay(row, refusal.message)
            continue
        if page and news.failed_for_now(page):
            entries.delay(row, news.sentence(page.problem))
        elif page and url in inspectable and _status_is_stale(page):
            _await_google(row, page)


def _await_google(row: WatchedUrl, page: Page) -> None:
    """Not by the growing gaps of a failure, which would outlast the answer every time."""
    entries.put(row, Stage.DELAYED, _ASKING_GOOGLE)
    is_late = page.due_at == ASKED_FOR
    row.not_before = timezone.now() + (LATE_ANSWER_WAIT if is_late else ANSWER_WAIT)


def _status_is_stale(page: Page) -> bool:
    """A provider's report is dated by its arrival, and can tell of a check made days before."""
    if page.evidence == Evidence.PROVIDER:
        return True
    return page.checked_at is None or page.checked_at < timezone.now() - STATUS_LASTS


def _with_quick_edits(
    watch: Watch, order: Order, rows: entries.Entries, pages: Mapping[str, Page]
) -> Order:
    """A page that has changed since it was sent is no duplicate, however soon it changed.

    That is only known once the inventory has heard of the page's latest submission.
    """
    since = timezone.now() - timedelta(seconds=options.current().duplicate_window_seconds + 1)
    heard_at = {
        url: page.sent_at
        for url, page in pages.items()
        if page.sent_at
        and page.sent_at > since
        and (page.changed_at or rows[url].waiting == Waiting.DATED)
    }
    if not heard_at or order.action != Action.UPDATE:
        return order
    duplicates = intake.preview(watch.account_id, order).duplicates
    recent = {url for url, reason in duplicates if reason == screening.RECENT}
    latest = _sent_by_others(watch, list(recent.intersection(heard_at)))
    for url, at in Submission.objects.filter(pk__in=latest.values()).values_list(
        "url", "submitted_at"
    ):
        if at.replace(microsecond=0) <= heard_at[url]:
            recent.remove(url)
    wanted = [url for url in order.entries if url not in recent]
    return replace(order, entries=wanted, pass_duplicate_window=True) if wanted else order


def _submit(watch: Watch, round: Round, order: Order) -> dict[str, int]:
    """Return the ids of the submissions, by URL."""
    try:
        receipt = intake.submit(watch.account_id, order, key_id=watch.key_id)
    except NoValidUrls:
        return {}
    batch, skipped = receipt.batch, {one.text for one in (*receipt.duplicates, *receipt.invalid)}
    WatchBatch.objects.create(
        batch_id=batch.id, watch=watch, round=round, created_at=batch.created_at, under_way=True
    )
    accepted = [url for url in order.entries if url not in skipped]
    return dict(zip(accepted, batch.row_ids, strict=True))


def _sent_by_others(watch: Watch, urls: list[str]) -> dict[str, int]:
    """The latest submission of each URL that intake skipped, which may yet fail."""
    rows = sorted(screening.rows_with(set(urls))) if urls else []
    return {row.url: row.id for row in rows if row.account_id == watch.account_id}
