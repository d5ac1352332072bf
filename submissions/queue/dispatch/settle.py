"""Step 3: record a provider's answers, in one transaction."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import orjson
from django.db import transaction
from django.utils import timezone

from core import options
from core.db import sql
from core.text import printable
from core.urls import host_of
from providers import engines, follow_ups
from providers.adapter import Outcome, Report, Verdict
from providers.monitoring.alerting import in_plain_words
from providers.routing.router import Route
from sites import inventory
from submissions import ending, rebates
from submissions.ending import Change
from submissions.margin import earnings
from submissions.models import Delivery, Status
from submissions.ordering import promises
from submissions.queue import parcels
from submissions.queue.parcels import Packed
from submissions.queue.restores import pause
from submissions.reports import history

LONGEST_AT_PROVIDER = timedelta(days=15)
LAST_LOOK = timedelta(days=1)
LONGEST_BACK_OFF_SECONDS = 3600
REFUSED = "The indexing provider refused this URL. Check that its page is public, and submit again."
NO_ANSWER = "The indexing provider gave no result within 15 days. Submit it again."
NOT_REACHED = "The indexing provider could not be reached. Submit it again later."
TRIED_AGAIN = "It could not be sent, and will be tried again."
MERGED = "The same URL was in another of your orders, and both went out as one."


@dataclass
class Call:
    """A leased delivery, its open URLs by row id, and the answer. With none, it was not sent."""

    delivery: Delivery
    urls: Mapping[int, str]
    report: Report | None = None
    sent_at: datetime | None = None
    # For these outcomes routing has taken note, so their URLs can go elsewhere at once.
    cooled: Collection[Outcome] = ()

    @cached_property
    def route(self) -> Route:
        return Route(**self.delivery.route)

    @cached_property
    def distinct(self) -> list[str]:
        return list(dict.fromkeys(self.urls.values()))


@transaction.atomic
def settle(*made: Call) -> bool:
    """Calls of one account and action. Say whether all still had their lease; others are left."""
    now = timezone.now()
    held = sql.fetch_all(
        f"SELECT id, turn FROM submissions_delivery WHERE id {sql.IN_INTEGERS}"
        f" AND leased AND due_at > %s ORDER BY id {sql.LOCK}",
        [sql.integers(call.delivery.pk for call in made), now],
    )
    mine = [call for call in made if (call.delivery.pk, call.delivery.turn) in held]
    if not mine:
        return False
    carried = parcels.of_deliveries([call.delivery.pk for call in mine], take=True)
    plans = [_Plan(call, carried[call.delivery.pk], now) for call in mine]
    with_pages = _hosts_with_pages(plans)
    for plan in plans:
        plan.note_follow_up(with_pages)
    promises.record([parcel for plan in plans for parcel in plan.told_in_part])
    paid = ending.apply([change for plan in plans for change in plan.changes])
    _note_earnings(plans, paid)
    parcels.attach_each({plan.delivery.pk: plan.open for plan in plans})
    parcels.put_back([parcel for plan in plans for parcel in plan.requeued])
    _store([plan for plan in plans if not plan.is_void])
    if void := [plan.delivery.pk for plan in plans if plan.is_void]:
        statement = f"DELETE FROM submissions_delivery WHERE id {sql.IN_INTEGERS}"
        sql.write(statement, [sql.integers(void)])
    return len(mine) == len(made)


def _hosts_with_pages(plans: list["_Plan"]) -> set[str]:
    """Deliveries to other hosts leave no page behind, unless an index status will follow."""
    hosts = {
        host_of(parcel.origin)
        for plan in plans
        for parcel, status, _ in plan.changes
        if status == Status.SUCCESS and not plan.call.route.tracks
    }
    return inventory.keeps(plans[0].delivery.account_id, hosts) if hosts else hosts


def _note_earnings(plans: list["_Plan"], paid: ending.Paid) -> None:
    """Every provider that took a URL has its cost, and the last earns the price."""
    urls, credits = Counter[int](), Counter[int]()
    for plan in plans:
        succeeded = [parcel for parcel, status, _ in plan.changes if status == Status.SUCCESS]
        provider_id = plan.delivery.provider_id
        urls[provider_id] += sum(len(parcel.ids) for parcel in succeeded + plan.told_in_part)
        credits[provider_id] += sum(map(paid.for_parcel, succeeded))
        rebates.guarantee(plan.delivery, succeeded, plan.call.urls, paid)
    for provider_id, count in sorted((+urls).items()):
        earnings.note(plans[0].delivery.account_id, provider_id, count, credits[provider_id])


def _store(plans: list["_Plan"]) -> None:
    ids = [plan.delivery.pk for plan in plans]
    table, values = sql.table(
        delivery_id=("bigint", ids),
        turn=("bigint", [plan.delivery.turn - (plan.call.report is None) for plan in plans]),
        accepted=("bigint", [int(plan.accepted) for plan in plans]),
        state=("jsonb", [orjson.dumps(plan.state, default=dict).decode() for plan in plans]),
        due_at=("timestamptz", [min(plan.looks, default=None) for plan in plans]),
        closed_at=("timestamptz", [None if plan.open else plan.now for plan in plans]),
        summary=("text", [plan.summary for plan in plans]),
        answers=("text", [plan.answers for plan in plans]),
    )
    copied = ("turn", "state", "due_at", "closed_at", "summary", "answers")
    sql.write(
        "UPDATE submissions_delivery SET leased = false, accepted = t.accepted = 1,"
        f" {', '.join(f'{name} = t.{name}' for name in copied)} FROM {table} AS t"
        f" WHERE id = t.delivery_id AND id {sql.IN_INTEGERS}",
        [*values, sql.integers(ids)],
    )


def is_hopeless(delivery: Delivery) -> bool:
    """Settling would have ended it by now, so its leases keep getting lost. Call no more."""
    if delivery.accepted or delivery.route["bills"]:
        return timezone.now() > _give_up_at(delivery) + LAST_LOOK
    return delivery.turn > options.current().maximum_attempts


def _give_up_at(delivery: Delivery) -> datetime:
    return pause.counted_from(delivery.created_at) + LONGEST_AT_PROVIDER


def back_off(first_seconds: float, earlier_waits: int) -> timedelta:
    return timedelta(
        seconds=min(LONGEST_BACK_OFF_SECONDS, first_seconds * 2 ** min(earlier_waits, 30))
    )


class _Plan:
    """What one call's answers mean for its rows."""

    def __init__(self, call: Call, carried: list[Packed], now: datetime) -> None:
        self.call, self.delivery, self.cooled, self.now = call, call.delivery, call.cooled, now
        self.changes: list[Change] = []
        self.open: list[Packed] = []
        self.requeued: list[Packed] = []
        self.told_in_part: list[Packed] = []
        self.looks: list[datetime] = []
        self.state = self.delivery.state
        self.summary, self.answers = self.delivery.summary, self.delivery.answers
        self._paid_for: set[str] = set()
        self.is_void = call.report is None and self.delivery.turn == 1
        if call.report:
            self._read(call.report, carried)
        elif self.is_void:
            self.requeued = carried
        else:
            self.open, self.looks = carried, [now]

    @property
    def accepted(self) -> bool:
        return any(parcel.status == Status.PROCESSING for parcel in self.open)

    def note_follow_up(self, with_pages: set[str]) -> None:
        route, urls = self.call.route, self.call.urls
        if not (route.notifies or route.tracks or with_pages):
            return
        taken, done, told, reached = [], [], engines.ALL, engines.ALL
        for parcel, status, _ in self.changes:
            is_taken = status in (Status.PROCESSING, Status.SUCCESS) and self._is_last(parcel)
            if parcel.status == Status.PENDING and is_taken and route.notifies:
                taken += parcel.ids
                told &= engines.less(parcel.told, route.tells)
            if status == Status.SUCCESS and (route.tracks or host_of(parcel.origin) in with_pages):
                done += parcel.ids
                reached &= parcel.told
        new, ended = (list(dict.fromkeys(urls[n] for n in sorted(ids))) for ids in (taken, done))
        action, name = self.delivery.action, self.delivery.name.hex
        follow_ups.note(
            route, action, name, self.state, taken=new, done=ended, told=told, reached=reached
        )

    def _read(self, report: Report, carried: list[Packed]) -> None:
        urls = self.call.urls
        outcomes = {row: report.outcomes.get(url, report.default) for row, url in urls.items()}
        rows: dict[Outcome, list[list[int]]] = defaultdict(list)
        for parcel in sorted(carried, key=lambda parcel: parcel.ids[0]):
            for outcome, part in parcels.split(parcel, outcomes.__getitem__).items():
                rows[outcome].append(part.ids)
                self._add(part, outcome)
        counts: Counter[str] = Counter()
        for outcome, groups in rows.items():
            detail = f" ({in_plain_words(printable(outcome.detail))})" if outcome.detail else ""
            counts[history.verdict_of(outcome) + detail] += sum(map(len, groups))
        self.summary = "; ".join(f"{count:,} {text}" for text, count in counts.most_common(5))
        self.answers = history.with_answers(self.answers, rows, self.now)
        self.state = self.state if report.state is None else report.state

    def _add(self, parcel: Packed, outcome: Outcome) -> None:
        if outcome.verdict in (Verdict.DONE, Verdict.ACCEPTED):
            parcel = self._without_repeats(parcel)
            if not parcel.ids:
                return
        if outcome.verdict is Verdict.DONE:
            self._tell(parcel)
        elif outcome.verdict is Verdict.REJECTED and outcome not in self.cooled:
            self._fail(parcel, outcome.reason or REFUSED)
        elif outcome.verdict in (Verdict.ACCEPTED, Verdict.UNKNOWN):
            self._keep(parcel._replace(reason=printable(outcome.reason)), outcome)
        else:
            reason = printable(outcome.reason) or TRIED_AGAIN
            self._requeue(parcel._replace(reason=reason), outcome)

    def _is_last(self, parcel: Packed) -> bool:
        """Whether this provider reaches all the engines that the parcel is still owed."""
        return not engines.less(parcel.owed, self.call.route.tells)

    def _without_repeats(self, parcel: Packed) -> Packed:
        """The provider got each URL once, so only the first of its rows is paid for."""
        urls = self.call.urls
        if len(self.call.distinct) == len(urls) or not self._is_last(parcel):
            return parcel
        parts = parcels.split(parcel, lambda row_id: urls[row_id] in self._paid_for)
        self._paid_for.update(urls[row_id] for row_id in parcel.ids)
        if True in parts:
            self.changes.append(Change(parts[True], Status.CANCELLED, MERGED))
        return parts.get(False) or parcel._replace(ids=[])

    def _tell(self, parcel: Packed) -> None:
        told = parcel._replace(told=parcel.told | max(self.call.route.tells, 0))
        if self._is_last(parcel):
            self.changes.append(Change(told, Status.SUCCESS))
            return
        self.changes.append(Change(told, Status.PENDING))
        self.told_in_part.append(told)
        self.requeued.append(
            told._replace(status=Status.PENDING.value, since=self.now, attempts=0, reason="")
        )

    def _keep(self, parcel: Packed, outcome: Outcome) -> None:
        delivery, settings = self.delivery, options.current()
        accepted = delivery.accepted or outcome.verdict is Verdict.ACCEPTED
        give_up_at = _give_up_at(delivery)
        # A provider that bills may have the URL, so it gets the full 15 days to say so.
        out_of_attempts = parcel.attempts + delivery.turn >= settings.maximum_attempts
        if self.now >= give_up_at:
            self._fail(parcel, NO_ANSWER)
        elif out_of_attempts and not (accepted or delivery.route["bills"]):
            self._give_up(parcel, outcome)
        else:
            first_wait = settings.poll_seconds if accepted else settings.retry_seconds
            look = outcome.until or self.now + back_off(first_wait, delivery.turn - 1)
            self.looks.append(min(look, give_up_at))
            if outcome.verdict is Verdict.ACCEPTED:
                self.changes.append(Change(parcel, Status.PROCESSING))
                parcel = parcel._replace(status=Status.PROCESSING.value)
            self.open.append(parcel)

    def _requeue(self, parcel: Packed, outcome: Outcome) -> None:
        settings = options.current()
        # Time at a provider is no stall in the queue.
        since = self.now if parcel.status == Status.PROCESSING else parcel.since
        again = parcel._replace(status=Status.PENDING.value, since=since)
        # A provider's faults do not use up URLs that another will take when its quota resets.
        counts = outcome.verdict is Verdict.RETRY and not self.delivery.route["has_standby"]
        if (counts or outcome not in self.cooled) and not outcome.untried:
            again = again._replace(attempts=parcel.attempts + 1)
            if again.attempts >= settings.maximum_attempts:
                self._give_up(parcel, outcome)
                return
        if outcome not in self.cooled and (outcome.until or not outcome.untried):
            due_at = self.now + back_off(settings.retry_seconds, parcel.attempts)
            due_at = max(due_at, outcome.until or due_at)
            if outcome.verdict is Verdict.QUOTA_SPENT and outcome.until:
                since = due_at
            expires_at = pause.counted_from(since) + timedelta(seconds=settings.queue_limit_seconds)
            again = again._replace(due_at=min(due_at, expires_at), since=since)
        self.changes.append(Change(parcel, Status.PENDING))
        self.requeued.append(again)

    def _give_up(self, parcel: Packed, outcome: Outcome) -> None:
        self._fail(parcel, f"Sending failed on every attempt. {outcome.reason or NOT_REACHED}")

    def _fail(self, parcel: Packed, reason: str) -> None:
        self.changes.append(Change(parcel, Status.FAILED, printable(reason)))
