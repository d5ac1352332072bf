"""Far more news than usual waits for the owner's word, and so do dates that all moved at once."""

from datetime import timedelta

from django.db.models import F, QuerySet
from django.utils import timezone

from core.jobs.leases import Lease
from watches import incidents
from watches.models import (
    QUESTIONS,
    Ending,
    Incident,
    Round,
    Stage,
    Trouble,
    Waiting,
    Watch,
    WatchedUrl,
)
from watches.queue import entries

NEVER_A_JUMP = 100
TIMES_THE_USUAL = 3
USUAL_OVER = timedelta(days=90)
DOZENS = 24
NEARLY_ALL = 0.9


def asked(watch: Watch) -> Incident | None:
    """The question that waits for the owner."""
    return incidents.open_ones(watch).filter(kind__in=QUESTIONS).first() if watch.held else None


def in_words(question: Incident) -> str:
    return f"{question.message} Release them or drop them."


def judge(lease: Lease[Watch], round: Round, listed: int, *, expected: bool) -> None:
    """Let what the round found go on, or hold it. `expected` news is never a jump."""
    watch = lease.job
    found = entries.at(watch, Stage.FOUND)
    round.refresh_from_db(fields=["moved"])
    by_date = found.filter(waiting=Waiting.DATED)
    if round.moved >= max(DOZENS, NEARLY_ALL * listed) and (count := by_date.count()):
        message = (
            f"The dates of {round.moved:,} of {listed:,} URLs moved together, as they do when a"
            f" site is built anew. For {count:,} of them, we have no earlier content to compare."
        )
        _ask(lease, by_date, Trouble.DATES, message)
    count = found.count()
    if count > NEVER_A_JUMP and not expected and count > (limit := _usual_limit(watch)):
        message = (
            f"{count:,} pages were new, changed or gone at once."
            f" Up to {limit:,} are sent without asking."
        )
        _ask(lease, found, Trouble.JUMP, message)
    elif count:
        with lease.transaction():
            found.update(stage=Stage.READY)
            Round.objects.filter(pk=round.pk).update(accepted=0 if expected else count)


def recount(watch: Watch, ending: Ending = Ending.OVER) -> None:
    """A question lapses when its pages have been withdrawn, or put back as they were."""
    questions = incidents.open_ones(watch).filter(kind__in=QUESTIONS)
    if count := entries.at(watch, Stage.ASKING).count():
        questions.update(pages=count)
    else:
        incidents.end(watch, QUESTIONS, ending)


def note_release(watch: Watch, count: int) -> None:
    if latest := watch.rounds.order_by("-pk").first():
        Round.objects.filter(pk=latest.pk).update(accepted=F("accepted") + count)
    incidents.end(watch, QUESTIONS, Ending.RELEASED)


def _usual_limit(watch: Watch) -> int:
    """By the second busiest round, so that one migration does not set the measure."""
    recent = watch.rounds.filter(started_at__gte=timezone.now() - USUAL_OVER)
    usual = recent.order_by("-accepted").values_list("accepted", flat=True)[1:2]
    return max(NEVER_A_JUMP, TIMES_THE_USUAL * next(iter(usual), 0))


def _ask(lease: Lease[Watch], rows: QuerySet[WatchedUrl], kind: Trouble, message: str) -> None:
    """In one transaction, or what a crash left over could pass for an ordinary round's news."""
    watch = lease.job
    with lease.transaction():
        pages = rows.count() + entries.at(watch, Stage.ASKING).count()
        incidents.note(watch, kind, message, pages)
        rows.update(stage=Stage.ASKING)
