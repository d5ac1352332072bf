"""The part of a round that finds pages which Google has not indexed, or has dropped."""

from datetime import timedelta
from itertools import islice

from django.db.models import F
from django.utils import timezone

from core.jobs import tasks
from core.jobs.leases import Lease
from providers.adapter import Action
from providers.index_checks import inspections
from providers.routing.eligible_providers import EligibleProviders
from sites import history, index_status, inventory, lists
from sites.models import Happening, IndexState, Page
from sites.verdicts import INDEXABLE
from submissions.ordering import promises
from watches.models import Stage, Waiting, Watch
from watches.queue import entries, news

MAX_WAITING = 5000  # The most valuable. Others join them as these go.
DROPPED_LATELY = timedelta(days=90)


def queue(lease: Lease[Watch]) -> str:
    """Return a warning, if some cannot be sent."""
    watch, rules, now = lease.job, news.Rules(lease.job), timezone.now()
    groups = lists.groups(watch.host_id).filter(
        status=IndexState.NOT_INDEXED, cause__in=INDEXABLE, gone=False
    )
    if not (group_ids := list(groups.values_list("pk", flat=True))):
        return ""
    followed = Page.objects.filter(group__in=group_ids, look_at__isnull=False)
    by_value = followed.order_by("-impressions", F("inlinks").desc(nulls_last=True), "pk")
    ids = iter(list(by_value.filter(sends__lte=len(news.GAPS)).values_list("pk", flat=True)))
    losses = history.between(
        watch.host_id, [Happening.LOST], now - DROPPED_LATELY, now + timedelta(1)
    )
    dropped = {loss.page_id for loss in losses}
    eligible, waiting, unreachable = EligibleProviders(watch.account_id), 0, 0
    while waiting < MAX_WAITING and (some := list(islice(ids, inventory.AT_ONCE))):
        pages = {
            page.url: page
            for page in Page.objects.filter(pk__in=some).order_by("pk")
            if rules.is_due_in_google(page) and rules.covers(page.url)
        }
        lost = promises.unreachable(eligible, Action.UPDATE, news.GOOGLE, list(pages))
        unreachable += len(lost)
        for url in lost:
            del pages[url]
        with lease.transaction(), entries.editing(watch, pages) as rows:
            for url, page in pages.items():
                if not (entry := rows.of(url)).waiting:
                    reason = Waiting.DROPPED if page.pk in dropped else Waiting.UNINDEXED
                    rules.queue(entry, reason, page, Stage.READY)
                waiting += entry.is_held
        lease.pulse()
    if not unreachable:
        return ""
    return (
        f"Google cannot be told of {unreachable:,} of the pages that it has not indexed, so they"
        " were not sent, and nothing was charged. The site's page shows which engines it reaches."
    )


def ask_google(account_id: int, urls: list[str]) -> None:
    """Have the pages inspected ahead of those that are only due."""
    if pages := inspections.inspectable(EligibleProviders(account_id), urls):
        index_status.ask_for(account_id, pages)
        tasks.wake(inspections.TASK)
