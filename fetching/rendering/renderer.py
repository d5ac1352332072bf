"""A browser and its tabs, for one account's slice of work. Nothing in them outlives it."""

import asyncio
import time
from contextlib import suppress

from fetching.fetcher import Fetcher, Reply
from fetching.rendering.browser import Browser
from fetching.rendering.devtools import CallRefused
from fetching.rendering.errors import NoBrowser, TabLost
from fetching.rendering.resources import Resources
from fetching.rendering.tab import Rendering, Tab
from fetching.throttle import Postponed

TABS = 6
TABS_IN_A_PROCESS = 12  # Shared out evenly, though each renderer gets one.
PAGES_FOR_A_TAB = 200  # Pages leave some memory behind.
IDLE_SECONDS = 5.0  # The last page of an idle tab is still running.
OPEN_SECONDS = 30.0

_with_a_browser: set["Renderer"] = set()


class Renderer:
    """The browser starts with the first page, so a renderer that gets none costs nothing."""

    def __init__(self, fetcher: Fetcher) -> None:
        self.fetcher = fetcher
        self._resources = Resources(fetcher)
        self._browser: Browser | None = None
        self._absence: NoBrowser | None = None
        self._idle: dict[Tab, asyncio.TimerHandle] = {}
        self._room = asyncio.Event()
        self._busy = 0
        self._starting, self._retrying = asyncio.Lock(), asyncio.Lock()

    async def close(self) -> None:
        _with_a_browser.discard(self)
        for timer in self._idle.values():
            timer.cancel()
        if self._browser:
            await self._browser.close()

    async def start(self) -> Browser:
        async with self._starting:
            if self._absence:
                raise NoBrowser(*self._absence.args)
            if self._browser and self._browser.devtools.closed:
                await self._browser.close()
                self._browser = None
            try:
                self._browser = self._browser or await Browser.start()
            except NoBrowser as absence:
                self._absence = absence
                raise
            _with_a_browser.add(self)
            return self._browser

    async def render(self, reply: Reply) -> Rendering:
        """Raises `RenderFailed`, or `Postponed` if the fetcher was closed while it waited."""
        must_wait = not self._has_room()
        while not self._has_room():
            await self._room.wait()
        if must_wait and self.fetcher.throttles.closed:
            raise Postponed(time.time(), reply.url)
        self._busy += 1
        try:
            with suppress(TabLost):
                return await self._render(self._idle_tab() or await self._new_tab(), reply)
            # One at a time, so that a page that takes the browser down takes no other twice.
            async with self._retrying:
                return await self._render(await self._new_tab(), reply)
        finally:
            self._busy -= 1
            self._room.set()  # Wakes those that wait now, in order.
            self._room.clear()

    def _has_room(self) -> bool:
        return self._busy < max(1, min(TABS, TABS_IN_A_PROCESS // (len(_with_a_browser) or 1)))

    async def _render(self, tab: Tab, reply: Reply) -> Rendering:
        try:
            rendering = await tab.render(reply)
        except BaseException:
            tab.close()
            raise
        if tab.pages < PAGES_FOR_A_TAB:
            self._idle[tab] = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._retire, tab)
        else:
            tab.close()
        return rendering

    def _retire(self, tab: Tab) -> None:
        del self._idle[tab]
        tab.close()

    def _idle_tab(self) -> Tab | None:
        while self._idle:
            tab, timer = self._idle.popitem()
            timer.cancel()
            if tab.alive:
                return tab
            tab.close()
        return None

    async def _new_tab(self) -> Tab:
        tab = Tab((await self.start()).devtools, self._resources)
        try:
            async with asyncio.timeout(OPEN_SECONDS):
                await tab.open()
        except (CallRefused, TimeoutError):
            tab.devtools.transport.abort()  # So that the next page gets another browser.
            raise TabLost from None
        return tab
