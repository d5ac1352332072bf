"""The one way a crawl ends."""

import time
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from accounts import activity, ledger
from accounts.models import Account
from core.jobs.leases import FREE
from crawls.api.documents import crawl_document
from crawls.models import Crawl, ErrorCode, Status, StopReason
from submissions.margin import earnings
from webhooks.events import EventType, emit

# A worker opens a page only if it saw the crawl running no longer ago than this.
NOTICE_SECONDS = 0.05


class Verdict(NamedTuple):
    status: Status
    stop_reason: str = ""
    error_code: str = ""
    error_detail: str = ""


STOPPED = Verdict(Status.STOPPED, StopReason.USER)


def failure(code: ErrorCode, detail: str) -> Verdict:
    return Verdict(Status.FAILED, error_code=code, error_detail=detail)


def stop(crawl_id: int, actor: Account | None = None) -> Crawl:
    """A crawl that has ended stays as it is. One that a worker has is made final by the worker."""
    with transaction.atomic():
        crawl = Crawl.objects.select_for_update(no_key=True).defer("notes").get(pk=crawl_id)
        if crawl.status != Status.RUNNING:
            return crawl
        if crawl.lease and crawl.due_at and crawl.due_at > timezone.now():
            _pronounce(crawl, STOPPED)
        else:
            make_final(crawl, STOPPED)
        if actor and actor.pk != crawl.account_id:
            activity.record(crawl.account, f"Stopped crawl {crawl}", actor)
    if not crawl.is_final:
        time.sleep(NOTICE_SECONDS)
    return crawl


def make_final(crawl: Crawl, verdict: Verdict = STOPPED) -> None:
    """The caller holds the crawl's lock. An earlier stop outranks the verdict."""
    if crawl.status == Status.RUNNING:
        _pronounce(crawl, verdict)
    crawl.due_at, crawl.lease, crawl.pages_waiting = None, FREE, 0
    crawl.notes = {name: crawl.notes[name] for name in crawl.notes.keys() & {"robots_files"}}
    crawl.record_at = timezone.now()
    crawl.save(update_fields=["due_at", "lease", "notes", "pages_waiting", "record_at"])
    ledger.close_hold(crawl.charge_id, crawl.pages_billed, crawl.surcharges)
    earnings.note_crawl(crawl.account_id, crawl.pages_billed, crawl.cost)
    emit(crawl.account_id, EventType.CRAWL_ENDED, [crawl_document(crawl)])


def _pronounce(crawl: Crawl, verdict: Verdict) -> None:
    crawl.status, crawl.stop_reason, crawl.error_code, crawl.error_detail = verdict
    crawl.finished_at = timezone.now()
    crawl.save(update_fields=[*Verdict._fields, "finished_at"])
