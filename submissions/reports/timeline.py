"""A row's whole history, in order, for the operator."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Model, Q
from django.utils.timesince import timesince

from accounts.models import EntryKind, LedgerEntry
from core.money import format_credits
from providers import engines
from submissions import interventions
from submissions.models import REFUNDED, UNFINISHED, Restore, Status, Submission
from submissions.queue import waits
from submissions.reports import history

# A shorter wait with no cause is only the way through the queue.
NOTABLE_WAIT = timedelta(minutes=1)
REFUNDS_COMPARED = 20
ANSWERS = {
    "done": "took it",
    "accepted": "has it, with no result yet",
    "rejected": "refused it",
    "unknown": "gave no clear answer",
    "retry": "did not take it",
    "quota spent": "had no quota or balance for it",
    "credential broken": "refused the credential",
}


class Event(NamedTuple):
    at: datetime | None  # None for how things stand now.
    what: str
    detail: str = ""
    link: Model | None = None
    link_label: str = ""


def of(row: Submission) -> list[Event]:
    past = [_accepted(row), *_attempts(row), *_pauses(row), *_deeds(row), *_ending(row)]
    past.sort(key=lambda event: (event.at is None, event.at or row.submitted_at))
    if wait := waits.of_batches([row.batch_id]).get(row.pk):
        until = f"Not before {_moment(wait.until)}." if wait.until else ""
        past.append(Event(None, wait.reason, f"{wait.detail} {until}".strip()))
    return past


def _accepted(row: Submission) -> Event:
    promised = engines.in_words(max(row.promised, 0))
    what = f"Accepted, for {_credits(row.price)}"
    charge = row.batch.charge
    return Event(
        row.submitted_at, what, promised and f"Promised to {promised}", charge, str(charge)
    )


def _attempts(row: Submission) -> Iterator[Event]:
    free_since = row.submitted_at
    ended_at = None if row.status in UNFINISHED else row.updated_at
    for number, (delivery, answers) in enumerate(history.attempts(row), 1):
        sent_at, provider = delivery.created_at, delivery.provider
        if delivery.waited or sent_at - free_since >= NOTABLE_WAIT:
            usual = "To be tried again" if number > 1 else "For its date, page check or turn"
            yield Event(
                free_since, f"Waited {_span(free_since, sent_at)}", delivery.waited or usual
            )
        yield Event(
            sent_at, f"Attempt {number}, at {provider}", "", delivery, f"Delivery {delivery.pk}"
        )
        for answer in answers:
            if ended_at and answer.at > ended_at:  # The operator took it out of the delivery.
                break
            what = f"{provider} {ANSWERS[answer.verdict]}"
            if answer.times > 1 and not (ended_at and answer.last_at > ended_at):
                what += f" ({answer.times:,} times, last at {_moment(answer.last_at)})"
            yield Event(answer.at, what, answer.detail or answer.reason)
        free_since = answers[-1].last_at if answers else sent_at


def _pauses(row: Submission) -> Iterator[Event]:
    during = Restore.objects.filter(Q(released_at=None) | Q(released_at__gte=row.submitted_at))
    for restore in during.select_related("released_by"):
        events = [Event(max(restore.created_at, row.submitted_at), "Held after a restore")]
        if restore.released_at:
            actor = restore.released_by
            events += [Event(restore.released_at, f"Released by {actor or 'a command'}", "", actor)]
        for event in events:
            if row.status in UNFINISHED or (event.at and event.at <= row.updated_at):
                yield event


def _deeds(row: Submission) -> Iterator[Event]:
    for each in interventions.concerning(row):
        yield Event(each.created_at, f"{each.actor or 'A command'} {each.deed}", "", each.actor)


def _ending(row: Submission) -> Iterator[Event]:
    if row.status in UNFINISHED:
        return
    told = engines.in_words(row.told)
    detail = f"{row.reason} {told and f'Told: {told}.'}".strip()
    yield Event(row.updated_at, f"Ended as {Status(row.status).name}", detail)
    if row.rebated:
        yield Event(None, f"Refunded {_credits(row.price)}", "Its provider never got it indexed.")
    if row.status in REFUNDED and (entry := _refund(row)):
        whole = f"Part of one refund of {_credits(entry.amount)}" * (entry.amount > row.price)
        what = f"Refunded {_credits(row.price)}"
        yield Event(entry.created_at, what, whole, entry, f"Ledger entry {entry.pk}")


def _refund(row: Submission) -> LedgerEntry | None:
    """One entry refunds the rows that ended together, and is written just after them."""
    refunds = LedgerEntry.objects.filter(
        charge_id=row.batch.charge_id, kind=EntryKind.REFUND, created_at__gte=row.updated_at
    )
    # A reseller's pool has an entry of its own. Leaving that to Python keeps the charge's index.
    following = refunds.order_by("created_at", "pk")[:REFUNDS_COMPARED]
    own = [entry for entry in following if entry.account_id == row.account_id]
    together = row.batch.rows.filter(updated_at=row.updated_at, status__in=REFUNDED).count()
    return next((entry for entry in own if entry.amount >= together * row.price), None)


def _credits(amount: int) -> str:
    return f"{format_credits(amount)} credit{'s' * (amount != 100)}"


def _moment(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S} UTC"


def _span(start: datetime, end: datetime) -> str:
    return "under a minute" if end - start < NOTABLE_WAIT else timesince(start, end)
