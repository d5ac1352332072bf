"""A page as a search engine reads it: fetched, rendered if it needs that, and parsed.

    async with Fetcher() as fetcher, PageLoader(fetcher, account_id) as loader:
        page = await loader.load(url)

A loader works for one account: its pages share a browser, with its cookies and its cache,
and what it learns of a site is kept for that account.
"""

import asyncio
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from operator import attrgetter

from core.urls import host_of, origin_of
from fetching import engine_robots
from fetching.fetcher import MAX_REDIRECTS, Fetcher, FetchFailed, RedirectLoop, Reply
from fetching.html import shells
from fetching.html.document import canonical_in_headers
from fetching.html.parser import Parser
from fetching.html.parser_process import Parsed, Wanted
from fetching.links import key_of
from fetching.rendering import program
from fetching.rendering.errors import NoBrowser, RenderFailed
from fetching.rendering.lessons import LASTING_SECONDS, PASSING_SECONDS, Lessons
from fetching.rendering.modes import Render
from fetching.rendering.renderer import Renderer
from fetching.rendering.script_files import ScriptFiles
from fetching.rendering.tab import Rendering

TRIALS = 3  # Pages that are rendered in vain, before a hint is ignored on their site.
WIDGET_CHARACTERS = 200
PROVEN = -1  # In place of a number of trials, once rendering has made a difference.
MOST_PARSERS = min(3, os.cpu_count() or 1)
FULL_BACKLOG = 20
BASICS = Wanted()
FINGERPRINTS = Wanted(fingerprints=True)


class RenderRefused(Exception):
    """The page needs rendering, and the caller's `permit` said no."""


@dataclass(slots=True)
class LoadedPage:
    """`parsed` is None unless the answer is HTML with a 2xx status."""

    reply: Reply
    parsed: Parsed | None = None
    rendered: bool = False
    render_problem: str = ""  # Why a page that needed rendering was parsed as it was sent.

    @property
    def is_shell(self) -> bool:
        return self.parsed is not None and self.parsed.script_sign == shells.Sign.SHELL

    @property
    def canonical(self) -> str | None:
        """By its tag, or else by its header."""
        if self.parsed and self.parsed.canonical:
            return self.parsed.canonical
        headers = self.reply.all_headers("Link")
        return canonical_in_headers(self.reply.url, headers) if headers else None

    @property
    def noindex_for(self) -> frozenset[str]:
        """The engines that a tag or a header shuts out."""
        engines = self.parsed.noindex_for if self.parsed else frozenset()
        for value in self.reply.all_headers("X-Robots-Tag"):
            engines |= engine_robots.shut_out([("robots", value)])
        return engines


class PageLoader:
    """Make one inside the event loop.

    With `elastic`, parsers start as they are needed: none while every answer is 304, and several
    for a site that answers faster than one can read.
    """

    def __init__(
        self, fetcher: Fetcher, account_id: int, render: str = Render.AUTO, *, elastic: bool = False
    ) -> None:
        self.fetcher, self.render = fetcher, render
        self.lessons = Lessons(account_id)
        self.script_files = ScriptFiles(fetcher, self.lessons)
        self.parsers = [Parser(lazy=elastic) for _ in range(MOST_PARSERS if elastic else 1)]
        self.renderer = Renderer(fetcher)
        self._refusing: dict[str, bool] = {}  # By origin.
        self._asking: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @property
    def parser(self) -> Parser:
        for parser in self.parsers:
            if parser.backlog < FULL_BACKLOG:
                return parser
        return min(self.parsers, key=attrgetter("backlog"))

    async def __aenter__(self) -> "PageLoader":
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self.renderer.close()
            await self.lessons.save()
        finally:
            await asyncio.gather(*(parser.__aexit__() for parser in self.parsers))

    async def site_refuses(self, url: str) -> bool:
        """Whether the home page of the URL's site answers 403. Each site is asked once."""
        origin = origin_of(url)
        async with self._asking[origin]:
            if origin not in self._refusing:
                try:
                    async with self.fetcher.open(f"{origin}/") as reply:
                        self._refusing[origin] = reply.status == 403
                except FetchFailed:
                    self._refusing[origin] = False
        return self._refusing[origin]

    async def load(
        self,
        url: str,
        *,
        follow: Callable[[str], bool] | None = None,
        headers: Mapping[str, str] | None = None,
        wanted: Wanted = BASICS,
        permit: Callable[[], Awaitable[bool]] | None = None,
    ) -> LoadedPage:
        """Raises what `Fetcher.page` raises. A script's redirect counts as any other.

        `permit` is asked before a browser is used, for a caller that has to pay for that.
        """
        for _ in range(MAX_REDIRECTS + 1):
            reply = await self.fetcher.page(url, follow=follow, headers=headers)
            if reply.body is None:
                return LoadedPage(reply)
            plain = await self.parser.parse(reply.body, reply.url, reply.charset, wanted)
            if self.render == Render.AUTO and plain.script_files:
                plain = await self._with_sign_of_files(reply, plain)
            if self.render == Render.NEVER or not (
                plain.script_sign or self.render == Render.ALWAYS
            ):
                return LoadedPage(reply, plain)
            page = await self._consider(LoadedPage(reply, plain), plain, wanted, permit)
            target = page.reply.location
            if not target or (follow and not follow(target)):
                return page
            url, headers = target, None
        raise RedirectLoop(f"it redirects in a loop, or more than {MAX_REDIRECTS} times")

    async def _with_sign_of_files(self, reply: Reply, plain: Parsed) -> Parsed:
        sign = shells.Sign.SCRIPTED_TAGS.value
        if not (
            await self.script_files.set_tags(plain.script_files)
            and await self._worth_a_trial(f"{host_of(reply.url)} {sign}")
        ):
            return plain
        measured = await self.parser.parse(
            reply.body or b"", reply.url, reply.charset, BASICS, True
        )
        return plain._replace(script_sign=sign, text_length=measured.text_length)

    async def _consider(
        self,
        page: LoadedPage,
        plain: Parsed,
        wanted: Wanted,
        permit: Callable[[], Awaitable[bool]] | None,
    ) -> LoadedPage:
        """With `auto`, the page as it was sent stands unless rendering makes a difference."""
        reply, needed = page.reply, page.is_shell or self.render == Render.ALWAYS
        lesson = f"{host_of(reply.url)} {plain.script_sign}"
        if not needed and not await self._worth_a_trial(lesson):
            return page
        try:
            if permit and program.find() and not await permit():
                if needed:
                    raise RenderRefused
                return page
            await self.renderer.start()
            rendering = await self.renderer.render(reply)
            if rendering.missing:
                raise RenderFailed(rendering.missing)
        except RenderFailed as failure:
            if needed:
                page.render_problem = str(failure)
            elif not isinstance(failure, NoBrowser):
                await self._learn(lesson, mattered=False)
            return page
        rendered = await self._read(reply, rendering, wanted)
        if rendered.parsed and "google" in plain.noindex_for:
            # Google renders no page that is sent with noindex, so a script cannot lift it.
            shut_out = rendered.parsed.noindex_for | {"google"}
            rendered.parsed = rendered.parsed._replace(noindex_for=shut_out)
        if self.render == Render.ALWAYS:
            return rendered
        mattered = rendered.parsed is None or _differs(reply.url, plain, rendered.parsed)
        if not needed:
            await self._learn(lesson, mattered)
        return rendered if mattered else page

    async def _read(self, reply: Reply, rendering: Rendering, wanted: Wanted) -> LoadedPage:
        if rendering.moved_to:
            reply.location = rendering.moved_to
            return LoadedPage(reply)
        parsed = await self.parser.parse(rendering.html, rendering.url, "utf-8", wanted, True)
        return LoadedPage(reply, parsed, rendered=True)

    async def _worth_a_trial(self, lesson: str) -> bool:
        trials = await self.lessons.get(lesson)
        return not self.lessons.full if trials is None else trials < TRIALS

    async def _learn(self, lesson: str, mattered: bool) -> None:
        trials = await self.lessons.get(lesson) or 0
        if mattered:
            self.lessons.note(lesson, PROVEN, LASTING_SECONDS)
        elif trials != PROVEN:
            self.lessons.note(lesson, trials + 1, PASSING_SECONDS)


def _differs(url: str, plain: Parsed, rendered: Parsed) -> bool:
    """A widget that adds a sentence, or a link to its maker, makes no difference."""
    known, site = set(map(key_of, plain.links)), host_of(url).removeprefix("www.")
    shell = plain.script_sign == shells.Sign.SHELL
    return (
        rendered.title != plain.title
        or rendered.canonical != plain.canonical
        or rendered.noindex_for != plain.noindex_for
        or rendered.text_length > plain.text_length + (0 if shell else WIDGET_CHARACTERS)
        or any(
            host_of(link).endswith(site) and key_of(link) not in known for link in rendered.links
        )
    )
