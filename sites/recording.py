"""What sitemaps, fetches and deliveries tell the inventory. URLs are in normal form.

Each function takes any number of pages, writes only those that differ, and returns those.
"""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, timedelta

from django.db.models import Count, Min, Q
from django.utils import timezone

from core.db.fields import to_seconds
from core.text import printable
from core.urls import host_of
from sites import inventory, lists, page_rows
from sites.history import Note
from sites.index_states import IndexReason
from sites.inventory import Change
from sites.looks import LOADED, Look, Outcome
from sites.models import Happening, IndexedHost, IndexState, Page, Source
from sites.verdicts import Cause

GONE_AFTER = timedelta(days=1)
# A look this close to a delivery shows the page as it was sent.
AROUND_SENDING = timedelta(hours=1)
MAX_SENDS = 2**15 - 1


def met(account_id: int, urls: Collection[str], source: Source) -> list[Change]:
    known = page_rows.peek(account_id, urls, "met")
    news = [url for url in urls if url not in known or not known[url][0] & source]
    return inventory.edit(account_id, news, lambda _: None, met=source)


def listed(account_id: int, lastmods: Mapping[str, datetime | None]) -> list[Change]:
    """A sitemap lists these pages, with these dates. A moved date is no change by itself."""

    def change(page: Page) -> None:
        page.in_sitemap, page.lastmod = True, lastmods[page.url]

    known = page_rows.peek(account_id, lastmods, "in_sitemap", "lastmod")
    news = [url for url, date in lastmods.items() if known.get(url) != (True, to_seconds(date))]
    return inventory.edit(account_id, news, change, met=Source.SITEMAP)


def unlisted(account_id: int, urls: Collection[str]) -> list[Change]:
    def change(page: Page) -> None:
        page.in_sitemap = False

    return inventory.edit(account_id, urls, change)


def inlinks(account_id: int, counts: Mapping[str, int]) -> list[Change]:
    """How many other pages link to each known page. With 0, it is linked from nowhere."""

    def change(page: Page) -> None:
        page.inlinks = counts[page.url]

    return inventory.edit(account_id, counts, change)


def looked(
    account_id: int,
    looks: Iterable[Look],
    source: Source | None = None,
    *,
    site_answers: bool = False,
    next_looks: Mapping[str, datetime | None] | None = None,
) -> list[Change]:
    """Unknown pages are added if there is a `source`. A look never replaces a later one.

    A page is only found gone while the rest of its site answers: as `site_answers` says, or as
    another of these looks shows. `next_looks` sets `look_at` in the same write.
    """
    by_url, now = {look.url: look for look in looks}, timezone.now()
    good = (*LOADED, Outcome.UNCHANGED)
    answering = {host_of(url) for url, look in by_url.items() if look.outcome in good}

    def change(page: Page) -> None:
        look = _with_googles_word(page, by_url[page.url])
        at = look.at or now
        if next_looks is not None:
            page.look_at = next_looks.get(page.url, page.look_at)
        learned = look.outcome != Outcome.NOT_FETCHED or look.blocked_for
        if learned and not (page.fetched_at and at < page.fetched_at):
            _note_absence(page, look, at, site_answers or host_of(page.url) in answering)
            _note_content(page, look, at)
            _note_answer(page, look)
            page.fetched_at = at

    return inventory.edit(account_id, by_url, change, met=source)


def sent(account_id: int, urls: Collection[str], engines: int, in_words: str) -> list[Change]:
    """The engines, as `providers.engines` counts and words them, have been told of the pages."""
    now, note = timezone.now(), Note(Happening.SENT, in_words)

    def change(page: Page) -> Note:
        if page.changed_at:
            page.sends = page.sent_to = 0
        page.sends, page.sent_to = min(page.sends + 1, MAX_SENDS), page.sent_to | engines
        page.sent_at, page.removal_sent_at = now, None
        page.baseline, page.was_shut_out = page.fingerprint, False
        if page.look_at and page.fetched_at and page.fetched_at < now - AROUND_SENDING:
            page.look_at = min(page.look_at, now)
        return note

    return inventory.edit(account_id, urls, change, met=Source.SUBMISSION)


def removal_sent(account_id: int, urls: Collection[str], in_words: str) -> list[Change]:
    """After a removal notice, what was known of the index no longer holds."""
    now, note = timezone.now(), Note(Happening.REMOVAL_SENT, in_words)

    def change(page: Page) -> Note:
        page.status, page.checked_at, page.due_at = IndexState.UNKNOWN.value, None, None
        page.evidence = page.reason = page.coverage = page.google_canonical = ""
        page.removal_sent_at, page.checks = now, 0
        return note

    return inventory.edit(account_id, urls, change)


def as_kept(account_id: int, looks: Iterable[Look]) -> list[Look]:
    """The looks as `looked` would keep them, for whoever judges them without the inventory."""
    looks = list(looks)
    pages = inventory.read(account_id, [look.url for look in looks if look.http_status == 403])
    return [_with_googles_word(pages[k.url], k) if k.url in pages else k for k in looks]


def duplicates(host: IndexedHost) -> list[Change]:
    """Of indexable pages with the same main content, all but the first met are duplicates.

    It reads all the host's pages, so call it once after a round of looks that changed some.
    """
    groups = lists.groups(host.pk).values("pk")
    pages = Page.objects.filter(group__in=groups)
    alike = pages.filter(cause__in=["", Cause.DUPLICATE], content__isnull=False)
    shared = alike.values("content").annotate(n=Count("pk")).filter(n__gt=1)
    firsts = dict(shared.annotate(first=Min("pk")).values_list("content", "first"))
    suspects = Q(content__in=shared.values("content")) | Q(duplicate_of__isnull=False)

    def original(page_id: int, content: int | None, cause: str) -> int | None:
        first = firsts.get(content) if cause in ("", Cause.DUPLICATE) else None
        return None if first == page_id else first

    def change(page: Page) -> None:
        page.duplicate_of = original(page.pk, page.content, page.cause)

    rows = pages.filter(suspects).values_list("url", "duplicate_of", "pk", "content", "cause")
    news = [
        url
        for url, stored, page_id, content, cause in rows.iterator()
        if stored != original(page_id, content, cause)
    ]
    return inventory.edit(host.account_id, news, change)


def _with_googles_word(page: Page, look: Look) -> Look:
    """Google's answer can tell whether a 403 is for our robot alone."""
    if look.http_status == 403 and page.coverage == IndexReason.REFUSED:
        return look._replace(outcome=Outcome.FAILED, problem="it answered HTTP 403, to Google too")
    # A page that we once read has been closed since, and Google may not have noticed yet.
    if look.is_forbidden and page.status == IndexState.INDEXED and page.fingerprint is None:
        return look.behind_firewall()
    return look


def _note_absence(page: Page, look: Look, at: datetime, site_answers: bool) -> None:
    if look.is_missing:
        page.missing_since = page.missing_since or at
        page.gone |= site_answers and at - page.missing_since >= GONE_AFTER
    elif look.outcome not in (Outcome.FAILED, Outcome.UNREAD, Outcome.NOT_FETCHED):
        page.missing_since, page.gone = None, False


def _note_content(page: Page, look: Look, at: datetime) -> None:
    if look.fingerprint is None:
        return
    # Whoever sent it may have edited it since our look before, and that edit has been sent.
    first_since_sent = (
        page.sent_at
        and page.fetched_at
        and page.fetched_at + AROUND_SENDING < page.sent_at > at - AROUND_SENDING
    )
    if page.baseline is None or first_since_sent:
        page.baseline = look.fingerprint
    if look.content != page.content:
        page.duplicate_of = None
    page.content, page.fingerprint = look.content, look.fingerprint


def _note_answer(page: Page, look: Look) -> None:
    page.blocked_for = " ".join(sorted(look.blocked_for))
    if look.outcome == Outcome.UNCHANGED:
        if look.noindex_for:  # A header, which a server adds without touching the page.
            page.noindex_for, page.validator = " ".join(sorted(look.noindex_for)), ""
        return
    unread = (look.outcome, look.fingerprint) == (Outcome.PAGE, None)
    if not (unread and page.outcome == Outcome.EMPTY):  # A crawl does not read the content.
        page.outcome = look.outcome.value
    page.http_status = look.http_status
    page.target, page.problem = look.target, printable(look.problem)
    page.noindex_for, page.validator = " ".join(sorted(look.noindex_for)), look.validator
