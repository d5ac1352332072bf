"""A page as a search engine reads it: fetched, rendered if it needs that, and parsed.

    async with Fetcher() as fetcher, PageLoader(fetcher) as loader:
        page = await loader.load(url)

A loader works for one account: its pages share a browser, with its cookies and its cache.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from core.urls import host_of
from fetching.fetcher import MAX_REDIRECTS, Fetcher, RedirectLoop, Reply
from fetching.html import shells
from fetching.html.parser import Parser
from fetching.html.parser_process import Parsed
from fetching.rendering.errors import RenderFailed
from fetching.rendering.modes import Render
from fetching.rendering.renderer import Renderer
from fetching.rendering.tab import Rendering

TRIALS = 3  # Pages that are rendered in vain, before a hint is ignored on their site.
WIDGET_CHARACTERS = 200
MAX_LESSONS = 1000
PROVEN = -1

# By site and hint: the number of trials, or PROVEN once rendering made a difference.
Lessons = dict[str, int]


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


class PageLoader:
    """Make one inside the event loop. `lessons` is for a caller that keeps them between slices."""

    def __init__(
        self, fetcher: Fetcher, render: str = Render.AUTO, lessons: Lessons | None = None
    ) -> None:
        self.fetcher, self.render = fetcher, render
        self.lessons = {} if lessons is None else lessons
        self.parser, self.renderer = Parser(), Renderer(fetcher)

    async def __aenter__(self) -> "PageLoader":
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self.renderer.close()
        finally:
            await self.parser.__aexit__()

    async def load(
        self,
        url: str,
        *,
        follow: Callable[[str], bool] | None = None,
        keep_as: str = "",
        permit: Callable[[], Awaitable[bool]] | None = None,
    ) -> LoadedPage:
        """Raises what `Fetcher.page` raises. A script's redirect counts as any other.

        `permit` is asked before the page is rendered, for a caller that has to pay for that.
        """
        for _ in range(MAX_REDIRECTS + 1):
            reply = await self.fetcher.page(url, follow=follow)
            if reply.body is None:
                return LoadedPage(reply)
            plain = await self.parser.parse(reply.body, reply.url, reply.charset, keep_as)
            if self.render == Render.NEVER or not (
                plain.script_sign or self.render == Render.ALWAYS
            ):
                return LoadedPage(reply, plain)
            page = await self._consider(LoadedPage(reply, plain), plain, keep_as, permit)
            target = page.reply.location
            if not target or (follow and not follow(target)):
                return page
            url = target
        raise RedirectLoop(f"it redirects in a loop, or more than {MAX_REDIRECTS} times")

    async def _consider(
        self,
        page: LoadedPage,
        plain: Parsed,
        keep_as: str,
        permit: Callable[[], Awaitable[bool]] | None,
    ) -> LoadedPage:
        """With `auto`, the page as it was sent stands unless rendering makes a difference."""
        reply, needed = page.reply, page.is_shell or self.render == Render.ALWAYS
        lesson = f"{host_of(reply.url)} {plain.script_sign}"
        if not needed and not self._worth_a_trial(lesson):
            return page
        try:
            await self.renderer.start()
            if permit and not await permit():
                if needed:
                    raise RenderRefused
                return page
            rendering = await self.renderer.render(reply)
            if rendering.missing:
                raise RenderFailed(rendering.missing)
        except RenderFailed as failure:
            if needed:
                page.render_problem = str(failure)
            else:
                self._learn(lesson, mattered=False)
            return page
        rendered = await self._read(reply, rendering, keep_as)
        if self.render == Render.ALWAYS:
            return rendered
        mattered = rendered.parsed is None or _differs(reply.url, plain, rendered.parsed)
        if not needed:
            self._learn(lesson, mattered)
        return rendered if mattered else page

    async def _read(self, reply: Reply, rendering: Rendering, keep_as: str) -> LoadedPage:
        if rendering.moved_to:
            reply.location = rendering.moved_to
            return LoadedPage(reply)
        parsed = await self.parser.parse(rendering.html, rendering.url, "utf-8", keep_as, True)
        return LoadedPage(reply, parsed, rendered=True)

    def _worth_a_trial(self, lesson: str) -> bool:
        if lesson not in self.lessons and len(self.lessons) >= MAX_LESSONS:
            return False
        return self.lessons.get(lesson, 0) < TRIALS

    def _learn(self, lesson: str, mattered: bool) -> None:
        if (trials := self.lessons.get(lesson, 0)) != PROVEN:
            self.lessons[lesson] = PROVEN if mattered else trials + 1


def _differs(url: str, plain: Parsed, rendered: Parsed) -> bool:
    """A widget that adds a sentence, or a link to its maker, makes no difference."""
    known, site = {key for _, key in plain.links}, host_of(url).removeprefix("www.")
    shell = plain.script_sign == shells.Sign.SHELL
    return (
        rendered.title != plain.title
        or rendered.canonical != plain.canonical
        or rendered.noindex != plain.noindex
        or rendered.text_length > plain.text_length + (0 if shell else WIDGET_CHARACTERS)
        or any(key not in known and host_of(link).endswith(site) for link, key in rendered.links)
    )
