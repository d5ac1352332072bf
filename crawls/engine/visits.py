"""Opening one page, and all that the crawl needs to know of it."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import NamedTuple

from crawls.models import Outcome
from fetching.engine_robots import MAIN_ENGINES
from fetching.fetcher import BUSY, Disallowed, FetchFailed, Reply, RobotsBusy
from fetching.html.parser_process import Wanted
from fetching.links import without_tracking
from fetching.pages import BASICS, LoadedPage, PageLoader
from fetching.rendering.modes import Render
from fetching.throttle import Postponed
from sites import looks
from sites.looking import look_of, with_home_pages_word

_PHRASES = {status.value: f" {status.phrase}" for status in HTTPStatus}
_SITEMAP_TYPES = ("xml", "gzip", "text/plain", "octet-stream")
_SITEMAP_ROOT = re.compile(rb"<(?:\w+:)?(?:urlset|sitemapindex)\b")
_OF_A_FILE = {
    Outcome.DISALLOWED: Outcome.DISALLOWED,
    Outcome.LOADED: Outcome.FILE_FOUND,
    Outcome.LED_AWAY: Outcome.FILE_FOUND,
    Outcome.MISSING: Outcome.FILE_BROKEN,
    Outcome.FAILED: Outcome.FILE_BROKEN,
}


class Entry(NamedTuple):
    """A page that waits to be opened, or a file to be checked. The least goes first."""

    depth: int
    number: int
    url: str
    kept: bool
    is_file: bool = False


@dataclass(slots=True)
class Page:
    entry: Entry
    outcome: Outcome
    problem: str = ""
    worth_retrying: bool = False
    http_status: int | None = None
    redirected_to: str = ""
    media_type: str = ""
    title: str = ""
    canonical: str = ""
    noindex: bool = False
    rendered: bool = False
    blank: bool = False
    may_be_sitemap: bool = False
    content: bytes = b""
    links: list[str] = field(default_factory=list)
    targets: bytes = b""
    seen_as: looks.Outcome = looks.Outcome.NOT_FETCHED
    points_to: str = ""
    noindex_for: str = ""

    @classmethod
    def failed(cls, entry: Entry, problem: str) -> "Page":
        outcome = Outcome.FILE_BROKEN if entry.is_file else Outcome.FAILED
        return cls(entry, outcome, problem, seen_as=looks.Outcome.FAILED)

    @property
    def final_url(self) -> str:
        return self.redirected_to or self.entry.url


class Visitor:
    def __init__(self, loader: PageLoader, wanted: Wanted) -> None:
        """`wanted` is what to read of a page that is kept."""
        self.loader, self.wanted = loader, wanted

    async def visit(
        self,
        entry: Entry,
        url: str,
        follow: Callable[[str], bool],
        may_render: Callable[[], Awaitable[bool]],
    ) -> Page:
        """`url` is the entry's own, or where its redirects had led when they had to wait."""
        if entry.is_file:
            page = await self._visit(entry, self._check_file(url, follow))
            page.outcome = _OF_A_FILE[page.outcome]
            return page
        wanted = self.wanted if entry.kept else BASICS
        return await self._visit(
            entry, self.loader.load(url, follow=follow, wanted=wanted, permit=may_render)
        )

    async def _check_file(self, url: str, follow: Callable[[str], bool]) -> LoadedPage:
        """No body is downloaded. Some servers refuse HEAD, so only GET can say that it fails."""
        async with self.loader.fetcher.open(url, method="HEAD", follow=follow) as reply:
            if reply.status < 400 or reply.status in BUSY:
                return LoadedPage(reply)
        async with self.loader.fetcher.open(url, follow=follow) as reply:
            return LoadedPage(reply)

    async def _visit(self, entry: Entry, loading: Awaitable[LoadedPage]) -> Page:
        try:
            loaded = await loading
        except Disallowed as refusal:
            if refusal.url == entry.url:
                return Page(entry, Outcome.DISALLOWED, str(refusal))
            problem = f"it redirects to {refusal.url}, which robots.txt forbids"
            return Page(entry, Outcome.LED_AWAY, problem, redirected_to=refusal.url)
        except FetchFailed as failure:
            again, seen_as = isinstance(failure, RobotsBusy), looks.Outcome.FAILED
            return Page(entry, Outcome.FAILED, str(failure), again, seen_as=seen_as)
        reply = loaded.reply
        page = Page(entry, Outcome.LOADED, http_status=reply.status, media_type=reply.media_type)
        if reply.url != entry.url:
            page.redirected_to = reply.url
        if reply.location:
            page.outcome, page.redirected_to = Outcome.LED_AWAY, reply.location
            page.problem = f"it redirects to another site, {reply.location}"
        elif not 200 <= reply.status < 300:
            page.outcome = Outcome.MISSING if reply.status in (404, 410) else Outcome.FAILED
            page.problem = f"it answered HTTP {reply.status}{_PHRASES.get(reply.status, '')}"
            page.worth_retrying = reply.status in BUSY
        else:
            self._read(page, loaded)
        if not reply.location:
            look = look_of(without_tracking(reply.url), loaded, fingerprinted=False)
            try:
                look = await with_home_pages_word(self.loader, look)
            except Postponed:  # With no verdict, it gets a page check before it is sent.
                look = look._replace(outcome=looks.Outcome.NOT_FETCHED)
            page.seen_as = looks.Outcome.OTHER_FILE if page.may_be_sitemap else look.outcome
            page.points_to, page.noindex_for = look.target, " ".join(sorted(look.noindex_for))
        return page

    def _read(self, page: Page, loaded: LoadedPage) -> None:
        reply, parsed = loaded.reply, loaded.parsed
        page.noindex = not MAIN_ENGINES.isdisjoint(loaded.noindex_for)
        page.canonical = loaded.canonical or ""
        page.may_be_sitemap = not page.entry.number and _may_be_sitemap(reply)
        if reply.needs_cookies:
            page.problem = (
                "it redirects in a loop without cookies, which search engines do not keep"
            )
        if parsed is None:
            return
        page.blank = not reply.body or reply.body.isspace()
        if parsed.in_part:
            page.problem = "it has too many links or tangled tags, so only its beginning was read"
        page.links, page.title, page.content = parsed.links, parsed.title, parsed.content
        page.rendered = loaded.rendered
        if loaded.render_problem:
            page.outcome, page.content = Outcome.UNRENDERED, b""
            what = "it is empty without JavaScript, and" if loaded.is_shell else "it"
            page.problem = f"{what} was not rendered, because {loaded.render_problem}"
        elif loaded.is_shell and self.loader.render == Render.NEVER:
            page.problem = "it is empty without JavaScript, which this crawl does not run"


def _may_be_sitemap(reply: Reply) -> bool:
    if reply.body is None:
        return reply.media_type.endswith(_SITEMAP_TYPES)
    return bool(_SITEMAP_ROOT.search(reply.body[:1000]))
