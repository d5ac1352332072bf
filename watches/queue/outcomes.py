"""Follows what was sent until it has arrived, so that a failure is tried again and not lost."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from core.jobs.leases import Lease
from sites import inventory
from sites.models import Page
from submissions.models import UNFINISHED, Status, Submission
from watches.finding import schedule
from watches.models import Stage, Waiting, Watch, WatchBatch, WatchedUrl
from watches.queue import entries, news

# The inventory hears of a delivery a moment later. Until then, the page would be found again.
INVENTORY_LAG = timedelta(hours=1)


class _Sent(NamedTuple):
    id: int
    batch_id: int
    status: int
    reason: str
    told: int
    submitted_at: datetime


def follow(lease: Lease[Watch]) -> None:
    watch, rules = lease.job, news.Rules(lease.job)
    for urls in entries.pieces(entries.at(watch, Stage.SENT)):
        pages = inventory.read(watch.account_id, urls)
        with lease.transaction(), entries.editing(watch, urls) as rows:
            ids = [row.submission for row in rows.values() if row.submission]
            found = Submission.objects.filter(pk__in=ids)
            sent = {row[0]: _Sent(*row) for row in found.values_list(*_Sent._fields)}
            links = WatchBatch.objects.filter(pk__in={row.batch_id for row in sent.values()})
            own = set(links.filter(watch=watch).values_list("pk", flat=True))
            for url, entry in rows.items():
                if one := sent.get(entry.submission or 0):
                    _settle(rules, entry, pages.get(url), one, one.batch_id in own)
                else:  # It has been purged.
                    entries.clear(entry)
        lease.pulse()
    with lease.transaction():
        delayed(watch).filter(not_before__lte=timezone.now()).update(stage=Stage.READY, note="")


def delayed(watch: Watch) -> QuerySet[WatchedUrl]:
    return entries.at(watch, Stage.DELAYED, Stage.FAILED)


def _settle(
    rules: news.Rules, entry: WatchedUrl, page: Page | None, sent: _Sent, is_own: bool
) -> None:
    if sent.status in UNFINISHED:
        return
    if sent.status == Status.SUCCESS and (
        is_own or not rules.engines_for(entry.waiting) & ~sent.told
    ):
        noted_at = page and (
            page.removal_sent_at if entry.waiting == Waiting.GONE else page.sent_at
        )
        is_noted = noted_at and noted_at >= sent.submitted_at.replace(microsecond=0)
        if is_noted or not rules.monitors or sent.submitted_at < timezone.now() - INVENTORY_LAG:
            entries.clear(entry)
        if is_noted and page and page.changed_at and not rules.monitors:
            entry.look_at = schedule.sooner(entry.look_at)  # It was edited while we followed it.
    elif not is_own:
        entries.put(entry, Stage.READY)
    elif sent.status == Status.CANCELLED:  # The owner does not want it sent.
        news.dismiss(rules.watch, entry, page)
    else:
        entries.delay(entry, sent.reason, Stage.FAILED)
