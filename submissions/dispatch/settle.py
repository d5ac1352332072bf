"""Step 3: record a provider's answers, in one transaction."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from core import options
from providers import follow_ups
from providers.adapter import Outcome, Report, Verdict
from providers.rests import printable
from providers.routing import Route
from submissions import ending, parcels
from submissions.ending import Change
from submissions.models import Delivery, Status
from submissions.parcels import Packed

LONGEST_AT_PROVIDER = timedelta(days=15)
LAST_LOOK = timedelta(days=1)
LONGEST_BACK_OFF_SECONDS = 3600
REFUSED = "The indexing provider refused this URL. Check that its page is public, and submit again."
NO_ANSWER = "The indexing provider gave no result within 15 days. Submit it again."
NOT_REACHED = "The indexing provider could not be reached. Submit it again later."


@transaction.atomic
def settle(
    delivery: Delivery, urls: Mapping[int, str], report: Report, rested: Collection[Outcome] = ()
) -> bool:
    """Return False, having changed nothing, if the lease has gone.

    For the `rested` outcomes routing has taken note, so their URLs can go elsewhere at once.
    """
    now = timezone.now()
    mine = Delivery.objects.filter(pk=delivery.pk, turn=delivery.turn, leased=True, due_at__gt=now)
    if not mine.select_for_update(no_key=True).values_list("pk"):
        return False
    plan = _Plan(delivery, now, rested)
    outcomes = {row: report.outcomes.get(url, report.default) for row, url in urls.items()}
    for parcel in parcels.take("delivery_id = %s", [delivery.pk]):
        for outcome, part in parcels.split(parcel, outcomes.__getitem__).items():
            plan.add(part, outcome)
    state = delivery.state if report.state is None else report.state
    _note_follow_up(delivery, state, urls, plan.changes)
    ending.apply(plan.changes)
    parcels.attach(plan.open, delivery.pk)
    parcels.enqueue(plan.requeued)
    mine.update(
        leased=False,
        accepted=plan.accepted,
        state=state,
        due_at=min(plan.looks, default=None),
        closed_at=None if plan.open else now,
        summary="; ".join(f"{count:,} {text}" for text, count in plan.answers.most_common(5)),
    )
    return True


def is_hopeless(delivery: Delivery) -> bool:
    """Settling would have ended it by now, so its leases keep getting lost. Call no more."""
    if delivery.accepted or delivery.route["bills"]:
        return timezone.now() > delivery.created_at + LONGEST_AT_PROVIDER + LAST_LOOK
    return delivery.turn > options.current().maximum_attempts


def _note_follow_up(
    delivery: Delivery, state: Mapping[str, Any], urls: Mapping[int, str], changes: list[Change]
) -> None:
    route = Route(**delivery.route)
    if not (route.notifies or route.tracks):
        return
    taken, done = [], []
    for parcel, status, _ in changes:
        if parcel.status == Status.PENDING and status in (Status.PROCESSING, Status.SUCCESS):
            taken += parcel.ids
        if status == Status.SUCCESS:
            done += parcel.ids
    lists = [list(dict.fromkeys(map(urls.__getitem__, sorted(ids)))) for ids in (taken, done)]
    follow_ups.note(route, delivery.action, delivery.name.hex, state, taken=lists[0], done=lists[1])


def back_off(first_seconds: float, earlier_waits: int) -> timedelta:
    return timedelta(
        seconds=min(LONGEST_BACK_OFF_SECONDS, first_seconds * 2 ** min(earlier_waits, 30))
    )


@dataclass
class _Plan:
    """What each answer means for its rows."""

    delivery: Delivery
    now: datetime
    rested: Collection[Outcome]
    changes: list[Change] = field(default_factory=list)
    open: list[Packed] = field(default_factory=list)
    requeued: list[Packed] = field(default_factory=list)
    looks: list[datetime] = field(default_factory=list)
    answers: Counter[str] = field(default_factory=Counter)

    @property
    def accepted(self) -> bool:
        return any(parcel.status == Status.PROCESSING for parcel in self.open)

    def add(self, parcel: Packed, outcome: Outcome) -> None:
        detail = f" ({printable(outcome.detail)})" if outcome.detail else ""
        self.answers[outcome.verdict.name.lower().replace("_", " ") + detail] += len(parcel.ids)
        if outcome.verdict is Verdict.DONE:
            self.changes.append(Change(parcel, Status.SUCCESS))
        elif outcome.verdict is Verdict.REJECTED and outcome not in self.rested:
            self._fail(parcel, outcome.reason or REFUSED)
        elif outcome.verdict in (Verdict.ACCEPTED, Verdict.UNKNOWN):
            self._keep(parcel, outcome)
        else:
            self._requeue(parcel, outcome)

    def _keep(self, parcel: Packed, outcome: Outcome) -> None:
        delivery, settings = self.delivery, options.current()
        accepted = delivery.accepted or outcome.verdict is Verdict.ACCEPTED
        give_up_at = delivery.created_at + LONGEST_AT_PROVIDER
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
        if (counts or outcome not in self.rested) and not outcome.untried:
            again = again._replace(attempts=parcel.attempts + 1)
            if again.attempts >= settings.maximum_attempts:
                self._give_up(parcel, outcome)
                return
        if outcome not in self.rested and (outcome.until or not outcome.untried):
            due_at = self.now + back_off(settings.retry_seconds, parcel.attempts)
            due_at = max(due_at, outcome.until or due_at)
            if outcome.verdict is Verdict.QUOTA_SPENT and outcome.until:
                since = due_at
            expires_at = since + timedelta(seconds=settings.queue_limit_seconds)
            again = again._replace(due_at=min(due_at, expires_at), since=since)
        self.changes.append(Change(parcel, Status.PENDING))
        self.requeued.append(again)

    def _give_up(self, parcel: Packed, outcome: Outcome) -> None:
        self._fail(parcel, f"Sending failed on every attempt. {outcome.reason or NOT_REACHED}")

    def _fail(self, parcel: Packed, reason: str) -> None:
        self.changes.append(Change(parcel, Status.FAILED, printable(reason)))
