"""Whether a URL is in the index. This is apart from its submission, and outlives the purge."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple, Protocol

from django.utils import timezone

from accounts.free_allowance.storage import StorageFull
from core import options
from core.db import paging
from core.db.fields import from_seconds, to_seconds
from core.text import printable
from sites import inventory, lists, page_rows
from sites.models import Evidence, IndexDay, IndexState, Page, Source
from sites.verdicts import INDEXABLE, Cause

ASKED_FOR = datetime.fromtimestamp(0, UTC)  # As a due time, it goes before all scheduled ones.
# The days to the next inspection of a page that is not in the index yet.
# After these, only a page that is monitored gets more.
RECHECK_DAYS = (2, 3, 7, 14, 30, 30)
INDEXED_RECHECK = timedelta(days=30)
SEARCH_EVIDENCE_LASTS = timedelta(days=14)
SHOWN = "Shown in Google's search results"
_STATES = {True: IndexState.INDEXED, False: IndexState.NOT_INDEXED, None: IndexState.UNKNOWN}
# Google goes on showing such a page until it next crawls it.
NEEDS_INSPECTION = (Cause.REDIRECTED, Cause.NOINDEX, Cause.CANONICAL_ELSEWHERE)


class Finding(Protocol):
    """What an engine or a provider says of a URL."""

    @property
    def indexed(self) -> bool | None: ...

    @property
    def reason(self) -> str: ...


class Inspection(Finding, Protocol):
    @property
    def coverage(self) -> str: ...

    @property
    def canonical(self) -> str: ...

    @property
    def crawled_at(self) -> datetime | None: ...


class Status(NamedTuple):
    status: str = IndexState.UNKNOWN.value
    reason: str = ""
    checked_at: datetime | None = None


class Shown(NamedTuple):
    day: date  # The last on which it had an impression.
    impressions: int


def in_order(pages: Sequence[tuple[int, str]]) -> list[Status]:
    """The status for each pair of account and URL."""
    rows, blank = page_rows.select(pages, "status", "reason", "checked_at"), Status()
    known = {row[:2]: Status(row[2], row[3], from_seconds(row[4])) for row in rows}
    return [known.get(page, blank) for page in pages]


def indexed_among(account_id: int, urls: Iterable[str]) -> list[str]:
    known = page_rows.peek(account_id, urls, "status")
    return [url for url, (status,) in known.items() if status == IndexState.INDEXED]


def schedule(account_id: int, urls: Collection[str]) -> None:
    """The URLs have been submitted: inspect them once the engine has had time."""
    due_at = timezone.now() + timedelta(hours=options.current().index_check_hours)

    def change(page: Page) -> None:
        page.checks, page.due_at = 0, min(due_at, page.due_at or due_at)

    inventory.edit(account_id, urls, change, met=Source.SUBMISSION)


def ask_for(account_id: int, urls: Collection[str]) -> None:
    def change(page: Page) -> None:
        page.reason, page.due_at = page.reason if page.checked_at else "", ASKED_FOR

    inventory.require_room(account_id, urls)
    inventory.edit(account_id, urls, change, met=Source.SUBMISSION)


def drop_inspections(account_id: int, urls: Collection[str], reason: str) -> None:
    """`reason` shows for the pages of which nothing is known."""

    def change(page: Page) -> None:
        page.reason, page.due_at = page.reason if page.checked_at else reason, None

    inventory.edit(account_id, urls, change)


def store_inspections(account_id: int, findings: Mapping[str, Inspection]) -> None:
    now = timezone.now()

    def change(page: Page) -> None:
        finding = findings[page.url]
        _believe(page, finding.indexed, finding.reason, Evidence.INSPECTION, now)
        page.coverage, page.google_canonical = finding.coverage, finding.canonical
        if finding.crawled_at and finding.crawled_at > ASKED_FOR:  # The epoch stands for never.
            page.crawled_at = min(finding.crawled_at, now)
        page.due_at = now + INDEXED_RECHECK if finding.indexed else None
        if not finding.indexed and page.checks < len(RECHECK_DAYS):
            page.due_at = now + timedelta(days=RECHECK_DAYS[page.checks])
            page.checks += 1
        elif page.look_at and page.cause in INDEXABLE:  # Or its site's figures would stay wrong.
            page.due_at = now + INDEXED_RECHECK

    inventory.edit(account_id, findings, change, met=Source.SUBMISSION)


def store_report(account_id: int, findings: Mapping[str, Finding]) -> None:
    """The engine's own word, while it is being kept fresh, counts for more than a provider's."""
    now = timezone.now()

    def change(page: Page) -> None:
        kept_fresh = page.due_at or (page.shown_at and page.shown_at > now - SEARCH_EVIDENCE_LASTS)
        if page.evidence == Evidence.PROVIDER or not (kept_fresh and page.checked_at):
            finding = findings[page.url]
            _believe(page, finding.indexed, finding.reason, Evidence.PROVIDER, now)

    inventory.edit(account_id, findings, change, met=Source.SUBMISSION)


def store_search(account_id: int, shown: Mapping[str, Shown]) -> None:
    """Google showed these pages. That is dated by its own day, and the later evidence wins."""
    oldest = timezone.now().date() - SEARCH_EVIDENCE_LASTS

    def change(page: Page) -> None:
        day, impressions = shown[page.url]
        at = _start_of(day)
        if page.shown_at and at < page.shown_at:
            return
        page.shown_at, page.impressions = at, impressions
        later = max(filter(None, [page.checked_at, page.removal_sent_at]), default=ASKED_FOR) < at
        if later and day >= oldest and page.cause not in NEEDS_INSPECTION:
            _believe(page, True, SHOWN, Evidence.SEARCH, at)
            page.google_canonical = ""  # Impressions are counted for the URL that Google chose.
            if page.due_at != ASKED_FOR and not (page.sent_at and page.sent_at > at):
                page.due_at = None

    known = page_rows.peek(account_id, shown, "shown_at")
    news = [
        url
        for url, (day, _) in shown.items()
        if url not in known or (known[url][0] or 0) <= (to_seconds(_start_of(day)) or 0)
    ]
    try:
        inventory.edit(account_id, news, change, met=Source.SEARCH)
    except StorageFull:
        inventory.edit(account_id, news, change)


def pages(account_id: int, host: str, status: str | None) -> paging.Fetch[Page]:
    groups = lists.groups_on(account_id, host)
    return lists.pages(groups.filter(status=status) if status else groups)


def history(account_id: int, host: str, days: int) -> list[tuple[date, int, int, int]]:
    """How many pages were indexed, not indexed and unknown at the end of each recent day."""
    first = timezone.now().date() - timedelta(days=days - 1)
    stored = IndexDay.objects.filter(host__account_id=account_id, host__host=host)
    rows = stored.values_list("day", *IndexState.values)
    changes = {day: counts for day, *counts in rows.filter(day__gte=first)}
    _, *counts = rows.filter(day__lt=first).order_by("-day").first() or (None, 0, 0, 0)
    series = []
    for day in (first + timedelta(days=number) for number in range(days)):
        counts = changes.get(day, counts)
        series.append((day, counts[0], counts[1], counts[2]))
    return series


def _start_of(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def _believe(
    page: Page, indexed: bool | None, reason: str, evidence: Evidence, at: datetime
) -> None:
    if indexed and page.status != IndexState.INDEXED:
        page.sends = 0
    elif not indexed and page.status == IndexState.INDEXED:
        page.sends = min(page.sends, 1)  # Of those made while it was in, only the last is a try.
    page.status, page.reason, page.coverage = _STATES[indexed].value, printable(reason), ""
    page.evidence, page.checked_at = evidence.value, at
