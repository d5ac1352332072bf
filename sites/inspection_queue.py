"""Which of a site's pages are worth an inspection, once search data has spoken for the others."""

from collections.abc import Collection
from datetime import timedelta
from functools import reduce
from operator import or_

from django.db.models import F, Q
from django.utils import timezone

from core import options
from sites import inventory, lists
from sites.index_status import NEEDS_INSPECTION, SEARCH_EVIDENCE_LASTS
from sites.models import Evidence, Page
from sites.verdicts import INDEXABLE


def fill(account_id: int, host: str, prefixes: Collection[str], a_day: int) -> int:
    """Make pages under these prefixes due, and return how many.

    No more than a day's inspections wait at once, so a page that was just sent is never behind a
    large site's backlog. Each kind of page gets an equal part, and then what the others leave.
    """
    now, groups = timezone.now(), lists.groups_on(account_id, host).filter(gone=False)
    waiting = Page.objects.filter(host__account=account_id, host__host=host, due_at__lte=now)
    if (room := a_day - waiting[:a_day].count()) <= 0:
        return 0
    settled = now - timedelta(hours=options.current().index_check_hours)
    indexable, shown = groups.filter(cause__in=INDEXABLE), groups.filter(evidence=Evidence.SEARCH)
    idle = Q(due_at=None)
    changed = Q(changed_at__lte=settled, checked_at__lt=F("changed_at")) & (
        idle | Q(due_at__gt=now)
    )
    unheard_of = groups.filter(evidence="")
    kinds = [
        (shown.filter(cause__in=NEEDS_INSPECTION), idle),
        (indexable.filter(changed=True), changed),
        (shown, idle & Q(shown_at__lt=now - SEARCH_EVIDENCE_LASTS)),
        (unheard_of.filter(cause__in=INDEXABLE), idle),
        (unheard_of.filter(cause__in=NEEDS_INSPECTION), idle & Q(shown_at__isnull=False)),
    ]
    covered = reduce(or_, (Q(url__startswith=prefix) for prefix in prefixes))
    pages = Page.objects.filter(covered, removal_sent_at=None).order_by("-impressions", "id")
    found = [
        list(pages.filter(wanted, group__in=chosen).values_list("url", flat=True)[:room])
        for chosen, wanted in kinds
    ]
    in_turn = (urls[place] for place in range(room) for urls in found if place < len(urls))

    def change(page: Page) -> None:
        page.due_at = min(now, page.due_at or now)

    return len(inventory.edit(account_id, list(dict.fromkeys(in_turn))[:room], change))
