"""History lasts 13 months, and so does a page of which nothing is heard."""

from collections import defaultdict
from functools import reduce
from operator import or_

from django.db.models import Max, Min, Q
from django.utils import timezone

from core.jobs.purging import ROWS_AT_ONCE, Purge, Steps, in_pieces
from sites import history, inventory
from sites.models import Page, PageEvent

IDS_AT_ONCE = 5000
_SIGNS_OF_LIFE = ("first_seen_at", "fetched_at", "sent_at", "checked_at", "shown_at")


@Purge
def purge() -> Steps:
    cutoff = timezone.now() - history.KEPT_FOR
    # Ids rise with time, so the oldest events need no index of their own.
    events = PageEvent.objects.order_by("pk").values_list("pk", "at")
    while old := [pk for pk, at in events[:ROWS_AT_ONCE] if at and at < cutoff]:
        yield from in_pieces(PageEvent.objects.filter(pk__in=old))
    heard_of = reduce(or_, (Q((f"{name}__gte", cutoff)) for name in _SIGNS_OF_LIFE))
    silent = Page.objects.filter(in_sitemap=False, due_at=None, look_at=None).exclude(heard_of)
    ids = Page.objects.aggregate(low=Min("pk", default=1), high=Max("pk", default=0))
    for first in range(ids["low"], ids["high"] + 1, IDS_AT_ONCE):
        some = silent.filter(pk__range=(first, first + IDS_AT_ONCE - 1))
        while rows := list(some.values_list("account_id", "url")[: inventory.AT_ONCE]):
            urls = defaultdict(list)
            for account_id, url in rows:
                urls[account_id].append(url)
            for account_id, its in urls.items():
                yield inventory.forget(account_id, its)
        yield 0
