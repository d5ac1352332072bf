"""A tab renders one page after another. It shares no process, cookie or storage with any other."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from core.urls import origin_of
from fetching.fetcher import MAX_PAGE_BYTES, FetchFailed, Reply
from fetching.links import resolve
from fetching.rendering.devtools import CallRefused, DevTools, Message
from fetching.rendering.errors import RenderFailed, TabLost
from fetching.rendering.resources import Resource, Resources, is_wanted
from fetching.throttle import Postponed

PAGE_SECONDS = 15.0  # Without the time that its requests wait for a host that asked us to.
LONGEST_SECONDS = 120.0  # With that time.
ANSWER_SECONDS = 5.0  # For what a tab that is not stuck does at once.
FIRST_ANSWER_SECONDS = 30.0  # A new tab has a process to start.
MAX_REQUESTS = 300
REQUESTS_AT_ONCE = 12
MAX_LOADED_BYTES = 64 * 2**20
# Tall, so that what loads when it is scrolled to does load.
VIEWPORT = {"width": 1280, "height": 10_000}

_WATCH = Path(__file__).with_name("watch.js").read_text()
_CLOCK_SECONDS = 0.25
_SINKING_IN_SECONDS = 0.03  # The page may not have acted yet on an answer as fresh as this.
_TOO_SLOW = f"its host's limits do not let its files load within {LONGEST_SECONDS:g} seconds"


class Rendering(NamedTuple):
    url: str  # What its links are relative to. Scripts can change it without loading anything.
    html: bytes  # UTF-8.
    moved_to: str = ""  # Where a script sent the browser. There is then no `html`.
    missing: str = ""  # For a page that stayed empty: what it asked for and did not get.


class _Load:
    """One page's requests."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        self.delivered = False
        self.shown = asyncio.Event()  # Until then, requests are the last page's.
        self.turns = asyncio.Semaphore(REQUESTS_AT_ONCE)
        self.answered_at = 0.0
        self.open: dict[asyncio.Task[None], str] = {}
        self.requests = self.bytes = 0
        self.trouble = ""  # The first request that failed.
        self.ended: asyncio.Future[Rendering | RenderFailed] = asyncio.Future()

    def end(self, outcome: Rendering | RenderFailed) -> None:
        if not self.ended.done():
            self.ended.set_result(outcome)


class Tab:
    def __init__(self, devtools: DevTools, resources: Resources) -> None:
        self.devtools, self.resources = devtools, resources
        self.context = self.frame = self.session = ""
        self.pages = 0
        self._load: _Load | None = None

    @property
    def alive(self) -> bool:
        return self.session in self.devtools.listeners

    async def open(self) -> None:
        call = self.devtools.call
        context = self.context = (await call("Target.createBrowserContext"))["browserContextId"]
        await call("Browser.setDownloadBehavior", behavior="deny", browserContextId=context)
        target = await call("Target.createTarget", url="about:blank", browserContextId=context)
        self.frame = target["targetId"]
        attached = await call("Target.attachToTarget", targetId=self.frame, flatten=True)
        self.session = attached["sessionId"]
        self.devtools.listeners[self.session] = self._hear
        await call("Fetch.enable", self.session)
        await call(
            "Emulation.setDeviceMetricsOverride",
            self.session,
            **VIEWPORT,
            deviceScaleFactor=1,
            mobile=False,
            dontSetVisibleSize=True,
        )
        await call("Page.enable", self.session)
        await call("Page.addScriptToEvaluateOnNewDocument", self.session, source=_WATCH)

    def close(self) -> None:
        if self.session:
            self.devtools.end_session(self.session)
        self.devtools.send("Target.disposeBrowserContext", browserContextId=self.context)

    async def render(self, reply: Reply) -> Rendering:
        """After a failure, the tab is good for nothing."""
        load = self._load = _Load(reply)
        self.pages += 1
        work = asyncio.create_task(self._work(load))
        try:
            await self._wait_for(load)
            outcome = load.ended.result() if load.ended.done() else await self._cut_short(load)
        finally:
            self._load = None
            for task in (work, *load.open):
                task.cancel()
        if isinstance(outcome, RenderFailed):
            raise outcome
        return outcome

    async def _wait_for(self, load: _Load) -> None:
        held_back = self.resources.fetcher.throttles.holds_back
        left, give_up_at = PAGE_SECONDS, time.monotonic() + LONGEST_SECONDS
        while left > 0 and not load.ended.done():
            await asyncio.wait([load.ended], timeout=_CLOCK_SECONDS)
            if time.monotonic() > give_up_at:
                load.end(RenderFailed(_TOO_SLOW))
            elif load.shown.is_set() and not any(map(held_back, load.open.values())):
                left -= _CLOCK_SECONDS

    async def _cut_short(self, load: _Load) -> Rendering:
        """A page that keeps a request open is read as it stands."""
        if load.open:
            url = next(iter(load.open.values()))
            load.trouble = load.trouble or f"{url[:200]} did not load in time"
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                return await self._read(load, "snapshot")
        except TimeoutError:
            raise RenderFailed(f"its scripts ran for over {PAGE_SECONDS:g} seconds") from None

    async def _work(self, load: _Load) -> None:
        try:
            await self._navigate(load)
            while True:
                rendering = await self._read(load, "settled")
                if load.open:
                    await asyncio.wait(load.open)
                elif time.monotonic() > load.answered_at + _SINKING_IN_SECONDS:
                    return load.end(rendering)
        except RenderFailed as failure:
            load.end(failure)

    async def _navigate(self, load: _Load) -> None:
        try:
            # The last page can hang the tab as it leaves.
            async with asyncio.timeout(ANSWER_SECONDS if self.pages > 1 else FIRST_ANSWER_SECONDS):
                await self.devtools.call("Page.navigate", self.session, url=load.reply.url)
                await load.shown.wait()
        except (TimeoutError, CallRefused):
            raise TabLost from None

    async def _read(self, load: _Load, when: str) -> Rendering:
        expression = f"__crawlme.{when}({MAX_PAGE_BYTES})"
        answer: Message = {}
        with suppress(CallRefused):
            answer = await self.devtools.call(
                "Runtime.evaluate",
                self.session,
                expression=expression,
                awaitPromise=True,
                returnByValue=True,
            )
        match answer.get("result", {}).get("value"):
            case [str(address), str(html), bool(empty)] if address.startswith("http"):
                body = html.encode(errors="replace")
                if len(body) > MAX_PAGE_BYTES:
                    raise RenderFailed(f"it grows to more than {MAX_PAGE_BYTES:,} bytes")
                url, address = load.reply.url, address.encode(errors="replace").decode()
                if (base := resolve(url, address)) and origin_of(base) == origin_of(url):
                    url = base
                return Rendering(url, body, missing=load.trouble if empty else "")
        raise RenderFailed("its scripts left nothing that could be read")

    def _hear(self, event: str, details: Message) -> None:
        if event == "Fetch.requestPaused":
            self._take_request(details)
        elif event == "Page.frameNavigated" and details["frame"]["id"] == self.frame:
            if self._load and self._load.delivered:
                self._load.shown.set()
        elif event == "Page.javascriptDialogOpening":
            leaving = details["type"] == "beforeunload"
            self.devtools.send("Page.handleJavaScriptDialog", self.session, accept=leaving)
        elif event in ("Inspector.targetCrashed", "Inspector.detached"):
            self.devtools.end_session(self.session)

    def _take_request(self, paused: Message) -> None:
        load, request, kind = self._load, paused["request"], paused["resourceType"]
        if load is None:
            self._refuse(paused)
        elif kind == "Document" and paused["frameId"] == self.frame:
            self._take_navigation(load, paused)
        elif not load.shown.is_set() or not is_wanted(kind, request):
            self._refuse(paused)
        elif load.requests >= MAX_REQUESTS:
            load.trouble = load.trouble or f"it asks for more than {MAX_REQUESTS} files"
            self._refuse(paused)
        else:
            load.requests += 1
            task = asyncio.create_task(self._serve(load, paused))
            load.open[task] = request["url"]
            task.add_done_callback(load.open.pop)

    def _take_navigation(self, load: _Load, paused: Message) -> None:
        reply, request = load.reply, paused["request"]
        target = resolve(reply.url, request["url"])
        if target == reply.url and not load.delivered:
            load.delivered = True
            self._answer(paused, Resource.of(reply, reply.body or b"")._replace(status=200))
            return
        self._refuse(paused)
        # Neither a form that is posted nor a download is a redirect.
        moves = request["method"] == "GET" and "text/html" in request["headers"].get("Accept", "")
        if moves and target and target != reply.url and load.shown.is_set():
            load.end(Rendering(reply.url, b"", moved_to=target))

    async def _serve(self, load: _Load, paused: Message) -> None:
        url, trouble = paused["request"]["url"], ""
        try:
            async with load.turns:
                resource = await self.resources.get(paused["resourceType"], paused["request"])
        except asyncio.CancelledError:
            self._refuse(paused)
            raise
        except (FetchFailed, Postponed, ValueError) as failure:
            self._refuse(paused, "Failed")
            trouble = f"could not be fetched: {failure}"
        else:
            self._answer(paused, resource)
            load.bytes += len(resource.body) * 3 // 4
            if load.bytes > MAX_LOADED_BYTES:
                load.end(RenderFailed(f"it loads more than {MAX_LOADED_BYTES:,} bytes"))
            if resource.status >= 400:
                trouble = f"answered HTTP {resource.status}"
        load.answered_at = time.monotonic()
        if trouble and not load.trouble:
            load.trouble = f"{url[:200]} {trouble}"

    def _answer(self, paused: Message, resource: Resource) -> None:
        self.devtools.send(
            "Fetch.fulfillRequest",
            self.session,
            requestId=paused["requestId"],
            responseCode=resource.status,
            responsePhrase="-",  # Without one, Chromium refuses a status that it does not know.
            binaryResponseHeaders=resource.headers,
            body=resource.body,
        )

    def _refuse(self, paused: Message, reason: str = "Aborted") -> None:
        self.devtools.send(
            "Fetch.failRequest", self.session, requestId=paused["requestId"], errorReason=reason
        )
