"""One Chromium process, with its children. It ends when its pipe closes, and so with its worker."""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from accounts import alerts
from fetching.loop import in_database
from fetching.rendering import program
from fetching.rendering.devtools import CallRefused, DevTools
from fetching.rendering.errors import NoBrowser, TabLost

START_SECONDS = 30.0
MAX_PROCESS_BYTES = 768 * 2**20
WEIGH_SECONDS = 0.25
ALERT = "browser"

_ALERT_SUBJECT = "The browser does not start, so no page is rendered"
_ADVICE = "Its sandbox needs user namespaces, or Debian's chromium-sandbox."
# Chromium wants its pipe as files 3 and 4, which `Popen` cannot arrange.
_WITH_PIPE = ("/bin/sh", "-c", 'exec "$@" 3<&0 4>&0 </dev/null', "sh")


class Browser:
    def __init__(self) -> None:
        self.devtools = DevTools()
        self._profile = Path(tempfile.mkdtemp(prefix="crawlme-browser-"))
        self._process: subprocess.Popen[bytes] | None = None
        self._log = -1
        self._guard: asyncio.Task[None] | None = None

    @classmethod
    async def start(cls) -> "Browser":
        if not (path := program.find()):
            raise NoBrowser("this service has no browser")
        browser = cls()
        try:
            async with asyncio.timeout(START_SECONDS):
                await browser._launch(path)
            await in_database(alerts.clear, ALERT)
        except (OSError, TabLost):
            said = browser._last_words()
            await browser.close()
            await in_database(alerts.alert, ALERT, _ALERT_SUBJECT, f"{_ADVICE} {path} said: {said}")
            raise NoBrowser("this service's browser does not start") from None
        except BaseException:
            await browser.close()
            raise
        return browser

    async def _launch(self, path: str) -> None:
        # Pages can write to the log. It is read only if the start fails, and drops what overflows.
        self._log, log_end = os.pipe()
        os.set_blocking(self._log, False)
        os.set_blocking(log_end, False)
        ours, theirs = socket.socketpair()
        with ours, theirs, os.fdopen(log_end, "wb") as log:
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
            return os.read(self._log, 2000).decode(errors="replace").replace("\0", "")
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
        if self._log >= 0:
            os.close(self._log)
            self._log = -1
        with suppress(AttributeError):  # It never got as far as its pipe.
            self.devtools.transport.abort()
        await asyncio.to_thread(shutil.rmtree, self._profile, ignore_errors=True)
