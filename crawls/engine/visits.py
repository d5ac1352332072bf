"""Opening one page, and all that the crawl needs to know of it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import NamedTuple

from crawls.models import Outcome
from fetching.fetcher import BUSY, Disallowed, FetchFailed, RobotsBusy
from fetching.html.document import canonical_in_headers, says_noindex
from fetching.pages import LoadedPage, PageLoader
from fetching.rendering.modes import Render

_PHRASES = {status.value: f" {status.phrase}" for status in HTTPStatus}


class Entry(NamedTuple):
    """A page that waits to be opened."""

    number: int
    url: str
    depth: int
    kept: bool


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
    content: bytes = b""
    links: list[tuple[str, bytes]] = field(default_factory=list)
    targets: bytes = b""

    @property
    def final_url(self) -> str:
        return self.redirected_to or self.entry.url


class Visitor:
    def __init__(self, loader: PageLoader, output_format: str) -> None:
        self.loader, self.output_format = loader, output_format

    async def visit(
        self,
        entry: Entry,
        url: str,
        follow: Callable[[str], bool],
        may_render: Callable[[], Awaitable[bool]],
    ) -> Page:
        """`url` is the entry's own, or where its redirects had led when they had to wait."""
        keep_as = self.output_format if entry.kept else ""
        try:
            loaded = await self.loader.load(url, follow=follow, keep_as=keep_as, permit=may_render)
        except Disallowed as refusal:
            if refusal.url == entry.url:
                return Page(entry, Outcome.DISALLOWED, str(refusal))
            problem = f"it redirects to {refusal.url}, which robots.txt forbids"
            return Page(entry, Outcome.LED_AWAY, problem, redirected_to=refusal.url)
        except FetchFailed as failure:
            return Page(entry, Outcome.FAILED, str(failure), isinstance(failure, RobotsBusy))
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
        return page

    def _read(self, page: Page, loaded: LoadedPage) -> None:
        reply, parsed = loaded.reply, loaded.parsed
        page.noindex = says_noindex(reply.all_headers("X-Robots-Tag"))
        page.canonical = canonical_in_headers(reply.url, reply.all_headers("Link")) or ""
        if parsed is None:
            return
        page.blank = not reply.body or reply.body.isspace()
        if parsed.in_part:
            page.problem = "it has too many links or tangled tags, so only its beginning was read"
        page.links, page.title, page.content = parsed.links, parsed.title, parsed.content
        page.noindex = page.noindex or parsed.noindex
        page.canonical = parsed.canonical or page.canonical
        page.rendered = loaded.rendered
        if loaded.render_problem:
            page.outcome, page.content = Outcome.UNRENDERED, b""
            what = "it is empty without JavaScript, and" if loaded.is_shell else "it"
            page.problem = f"{what} was not rendered, because {loaded.render_problem}"
        elif loaded.is_shell and self.loader.render == Render.NEVER:
            page.problem = "it is empty without JavaScript, which this crawl does not run"
