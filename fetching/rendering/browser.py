"""One Chromium process, with its children. It ends when its pipe closes, and so with its worker."""

import asyncio
import logging
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from fetching.rendering import program
from fetching.rendering.devtools import CallRefused, DevTools
from fetching.rendering.errors import NoBrowser, TabLost

logger = logging.getLogger(__name__)

START_SECONDS = 30.0
MAX_PROCESS_BYTES = 768 * 2**20
WEIGH_SECONDS = 0.25
# Chromium wants its pipe as files 3 and 4, which `Popen` cannot arrange.
_WITH_PIPE = ("/bin/sh", "-c", 'exec "$@" 3<&0 4>&0 </dev/null', "sh")


class Browser:
    def __init__(self) -> None:
        self.devtools = DevTools()
        self._profile = Path(tempfile.mkdtemp(prefix="crawlme-browser-"))
        self._process: subprocess.Popen[bytes] | None = None
        self._guard: asyncio.Task[None] | None = None

    @classmethod
    async def start(cls) -> "Browser":
        if not (path := program.find()):
            raise NoBrowser("this service has no browser")
        browser = cls()
        try:
            async with asyncio.timeout(START_SECONDS):
                await browser._launch(path)
        except (OSError, TabLost):
            logger.error("%s did not start: %s", path, browser._last_words())
            await browser.close()
            raise NoBrowser("this service's browser does not start") from None
        except BaseException:
            await browser.close()
            raise
        return browser

    async def _launch(self, path: str) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs, (self._profile / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [*_WITH_PIPE, *program.command(path, self._profile)],
                stdin=theirs.fileno(),
                stdout=log,
                stderr=log,
                env=program.environment(self._profile),
                start_new_session=True,
            )
            loop = asyncio.get_running_loop()
            await loop.create_unix_connection(lambda: self.devtools, sock=ours.dup())
        await self.devtools.call("Browser.getVersion")
        self._guard = asyncio.create_task(self._guard_memory())

    def _last_words(self) -> str:
        with suppress(OSError):
            return (self._profile / "log").read_text(errors="replace")[:2000]
        return ""

    async def _guard_memory(self) -> None:
        """JavaScript's own limit leaves out buffers and the DOM. A tab has a process to itself."""
        with suppress(TabLost, CallRefused):
            while True:
                await asyncio.sleep(WEIGH_SECONDS)
                for listed in (await self.devtools.call("SystemInfo.getProcessInfo"))[
                    "processInfo"
                ]:
                    with suppress(psutil.Error, OSError):
                        self._weigh(psutil.Process(listed["id"]))

    def _weigh(self, process: psutil.Process) -> None:
        if process.memory_info().rss > MAX_PROCESS_BYTES and self._process:
            # A browser that is packaged in a container of its own reports that container's ids.
            family = (process, *process.parents())
            if any(member.pid == self._process.pid for member in family):
                process.kill()

    async def close(self) -> None:
        if self._guard:
            self._guard.cancel()
        if process := self._process:
            self._process = None
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        with suppress(AttributeError):  # It never got as far as its pipe.
            self.devtools.transport.abort()
        await asyncio.to_thread(shutil.rmtree, self._profile, ignore_errors=True)
