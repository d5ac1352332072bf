"""Which of a crawl's URLs are worth submitting, and why the others are left out."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.utils import timezone

from crawls import results
from crawls.engine import scope
from crawls.looks import Looks
from crawls.models import Crawl
from crawls.results import Result, Which
from fetching.links import key_of, without_tracking
from providers import engines
from sites import inventory, recording
from sites.looks import Look, Outcome
from sites.verdicts import GOOGLE, HOLDING, Cause
from submissions import intake
from submissions.ordering.choosing import LOOK_LASTS, Choice, Chooser
from submissions.ordering.orders import Order

REASONS = {
    "media": "Images and video",
    **{cause: str(label) for cause, label in Cause.choices if cause in HOLDING},
    "indexed": "Indexed already",
    "already_submitted": "Under way, or just submitted",
}
EXAMPLES = 10


class Example(NamedTuple):
    url: str
    reason: str  # A key of REASONS.
    detail: str
    sent_instead: str | None  # Considered in its place, and sent unless it is left out too.


@dataclass
class Selection:
    checked: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # They get a page check before they go.
    stand_ins: int = 0  # Of all those, the pages that only another URL led to.
    left_out: Counter[str] = field(default_factory=lambda: Counter(dict.fromkeys(REASONS, 0)))
    examples: list[Example] = field(default_factory=list)

    def summary(self) -> dict[str, Any]:
        """As a `CrawlSubmission` stores it."""
        return {
            "unchecked": len(self.unchecked),
            "stand_ins": self.stand_ins,
            "left_out": dict(self.left_out),
            "examples": [example._asdict() for example in self.examples],
        }

    def leave_out(self, url: str, reason: str, detail: str = "", sent_instead: str = "") -> None:
        self.left_out[reason] += 1
        if self.left_out[reason] <= EXAMPLES:
            self.examples.append(Example(url, reason, detail, sent_instead or None))


def select(crawl: Crawl, named: int = 0, include_indexed: bool = False) -> Selection:
    """`named` are the engines that the order names. Only Google's index is known."""
    site, selection = _Crawled(crawl), Selection()
    chooser = Chooser(crawl.account_id, named, site.looks, site.may_stand_in)
    wanted: dict[str, Choice] = {}
    for chunk in _chunks(list(site.candidates)):
        for choice in chooser.choose(chunk):
            _sort(choice, site, selection, wanted)
    skip_indexed = not include_indexed and (not named or GOOGLE in engines.names(named))
    for chunk in _chunks(list(wanted)):
        indexed = inventory.indexed_and_unchanged(crawl.account_id, chunk if skip_indexed else [])
        for url in filter(indexed.__contains__, chunk):
            selection.leave_out(url, "indexed")
        order = Order([url for url in chunk if url not in indexed], skip_under_way=True)
        preview = intake.preview(crawl.account_id, order)
        for url, reason in preview.invalid:
            selection.leave_out(url, Cause.BROKEN, reason)
        for url, _ in preview.duplicates:
            selection.leave_out(url, "already_submitted")
        for url in preview.accepted:
            (selection.unchecked if wanted[url].unchecked else selection.checked).append(url)
            selection.stand_ins += not site.is_itself(wanted[url])
    return selection


def _sort(
    choice: Choice, site: "_Crawled", selection: Selection, wanted: dict[str, Choice]
) -> None:
    url, verdict, send, _ = choice
    if site.candidates[url] and not verdict.holds_back:
        selection.leave_out(url, "media")
    elif site.is_itself(choice):
        wanted[send] = choice
    else:
        is_media = site.candidates[url] and verdict.cause == Cause.NOT_A_PAGE
        selection.leave_out(url, "media" if is_media else verdict.cause, verdict.detail, send)
        if send:
            wanted.setdefault(send, choice)


def _chunks(urls: list[str]) -> list[list[str]]:
    size = results.ROWS_AT_ONCE
    return [urls[start : start + size] for start in range(0, len(urls), size)]


class _Crawled:
    def __init__(self, crawl: Crawl) -> None:
        self.crawl, self.seen = crawl, Looks(crawl)
        self.opened: dict[str, Look] = {}
        self.candidates: dict[str, bool] = {}  # With whether each is an image or a video.
        self.start = self.landing = without_tracking(crawl.url)
        for chunk in results.chunks(crawl, Which.MET):
            for result in chunk:
                self._add(result)
        self.site = scope.Site(self.landing)
        self.included = scope.matcher(crawl.include_patterns, when_empty=True)
        self.excluded = scope.matcher(crawl.exclude_patterns, when_empty=False)

    def _add(self, result: Result) -> None:
        for look in self.seen.of(result) if result.outcome is not None else ():
            if look.outcome != Outcome.NOT_FETCHED:
                self.opened[look.url] = look
        if result.number == 0 and result.seen_as:
            self.landing = without_tracking(result.final_url)
        if result.kept or result.number == 0:
            is_media = scope.is_image_or_video(result.final_url, result.media_type)
            self.candidates[without_tracking(result.url)] = is_media

    def looks(self, urls: Collection[str]) -> dict[str, Look]:
        """The crawl's own, unless we have looked since it ended, or it did not open the page."""
        stored = inventory.looks(self.crawl.account_id, urls, timezone.now() - LOOK_LASTS)
        seen = [self.opened[url] for url in urls if url in self.opened]
        opened = {look.url: look for look in recording.as_kept(self.crawl.account_id, seen)}
        looks = {}
        for url in urls:
            own, other = opened.get(url), stored.get(url)
            is_later = other and other.at and other.at > (self.crawl.finished_at or other.at)
            looks[url] = (
                other if other and (is_later or not own) else own or self.seen.unopened(url)
            )
        return looks

    def may_stand_in(self, url: str, other: str) -> bool:
        if url == self.start or key_of(other) == key_of(url):
            return self.site.holds(other) or other == self.landing
        return self.site.holds(other) and bool(self.included(other)) and not self.excluded(other)

    def is_itself(self, choice: Choice) -> bool:
        """Another spelling of a page is no other page, and the start page is where it lands."""
        url, _, send, _ = choice
        if send in (url, ""):
            return bool(send)
        return (url, send) == (self.start, self.landing) or key_of(send) == key_of(url)
