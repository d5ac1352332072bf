"""What a site's month comes to. It says what followed what, and never what caused what."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from itertools import islice
from typing import Any

from django.db.models import Sum
from django.utils import timezone

from core.periods import midnight, month_after
from sites import diagnosis, history, inventory
from sites.counts import COUNTS
from sites.models import Happening, IndexedHost, IndexState, Page, Site
from sites.verdicts import Cause
from submissions.models import Usage
from watches.telling.models import Subject

EXAMPLES = 10
MOST_TROUBLES = 20


def of_month(site: Site, month: date) -> dict[str, Any]:
    """As JSON. A page counts once in each figure, however often that happened to it."""
    now = timezone.now()
    start, end = midnight(month), midnight(month_after(month))
    last = min(now.date(), end.date() - timedelta(1))
    host = IndexedHost.objects.filter(account_id=site.account_id, host=site.host).first()
    host_id = host.pk if host else 0

    def happened(kind: str) -> Iterator[history.Entry]:
        return history.between(host_id, [kind], start, end)

    before, *days = diagnosis.days(host_id, month - timedelta(1), last)
    gained = dict.fromkeys(entry.page_id for entry in happened(Happening.GAINED))
    lost = dict.fromkeys(entry.page_id for entry in happened(Happening.LOST))
    fixed = {entry.page_id: entry.cause for entry in happened(Happening.FIXED)}
    sent: dict[int, datetime] = {}
    for entry in happened(Happening.SENT):
        sent.setdefault(entry.page_id, entry.at)
    usage = Usage.objects.filter(
        account_id=site.account_id, host=site.host, day__range=(month, last), of_customers=False
    )
    troubles = site.alerts.filter(
        subject__in=[Subject.TROUBLE, Subject.RECOVERED], created_at__gte=start, created_at__lt=end
    ).order_by("pk")
    found, closing = diagnosis.diagnose(host_id), days[-1].counts
    return {
        "last_day": last.isoformat(),
        "is_whole": now >= end,
        "share_before": diagnosis.share(before.counts),
        "share": diagnosis.share(closing),
        "indexed": closing.indexable_indexed,
        "known": closing.indexable_indexed + closing.indexable_not_indexed,
        "unknown": closing.indexable_unknown,
        "days": [{name: getattr(day.counts, name) for name in COUNTS} for day in days],
        "gained": len(gained),
        "lost": len(lost),
        "gained_examples": _examples(gained),
        "lost_examples": _examples(lost),
        "fixed": len(fixed),
        "fixed_from": [[Cause(c).label, n] for c, n in Counter(fixed.values()).most_common()],
        "sent": len(sent),
        **_after_sending(host_id, sent, start, now),
        "spent": usage.aggregate(spent=Sum("spent", default=0))["spent"],
        "troubles": [
            [f"{alert.created_at.day} {alert.created_at:%b}", alert.message]
            for alert in troubles[:MOST_TROUBLES]
        ],
        "more_troubles": troubles[MOST_TROUBLES:].count(),
        "ours": [finding._asdict() for finding in found.ours],
        "googles": [finding._asdict() for finding in found.googles],
    }


def _after_sending(
    host_id: int, sent: dict[int, datetime], start: datetime, now: datetime
) -> dict[str, Any]:
    """A page whose status was unknown until then may have been in the index all along."""
    first: dict[int, history.Entry] = {}
    kinds = [Happening.GAINED, Happening.INDEXED, Happening.LOST]
    for entry in history.between(host_id, kinds, start, now + timedelta(seconds=1)):
        if entry.at > sent.get(entry.page_id, entry.at):
            first.setdefault(entry.page_id, entry)
    # These were in the index when they were sent: they dropped out first, or are still there.
    before = sum(entry.kind == Happening.LOST for entry in first.values())
    unmoved = iter(sent.keys() - first.keys())
    while some := list(islice(unmoved, inventory.AT_ONCE)):
        before += Page.objects.filter(pk__in=some, status=IndexState.INDEXED).count()
    first = {page_id: entry for page_id, entry in first.items() if entry.kind != Happening.LOST}
    waits = [(entry.at - sent[page_id]) / timedelta(1) for page_id, entry in first.items()]
    return {
        "indexed_before": before,
        "not_known_indexed": len(sent) - before,
        "indexed_afterwards": len(first),
        "known_missing_before": sum(entry.kind == Happening.GAINED for entry in first.values()),
        # Rounded up, since it is told as "within".
        "median_days": math.ceil(round(statistics.median_high(waits), 2)) or 1 if waits else None,
    }


def _examples(page_ids: dict[int, None]) -> list[str]:
    pages = Page.objects.filter(pk__in=list(islice(page_ids, EXAMPLES)))
    return list(pages.order_by("pk").values_list("url", flat=True))
