"""Has pages parsed in a process of their own.

The parser holds the interpreter's lock. Apart, it works on another core while pages are fetched,
and a page that is slow to parse, or crashes it, holds up no other crawl.
"""

import asyncio
import logging
import pickle
import socket
import subprocess
import sys
from collections import deque
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from fetching.html import parser_process
from fetching.html.parser_process import LENGTH, Parsed, Wanted

logger = logging.getLogger(__name__)

COMMAND = (sys.executable, "-m", parser_process.__name__)
# The usual buffer holds a few pages. The process would run dry whenever the loop is held up.
UNDER_WAY_BYTES = 2**20
_PACKAGES = Path(__file__).parents[2]


class Unreadable(Exception):
    """The parser's process died on this page twice."""


class _Question(NamedTuple):
    message: bytes
    answer: asyncio.Future[Parsed]


class Parser:
    """Make one inside the event loop. Pages are read in the order in which they come.

    A `lazy` one starts its process with its first page.
    """

    def __init__(self, *, lazy: bool = False) -> None:
        self._unanswered: deque[_Question] = deque()
        self._unsent: list[bytes] = []
        self._asked = asyncio.Event()
        self._pipe: asyncio.StreamWriter | None = None
        self._keeper = asyncio.create_task(self._keep(lazy))

    @property
    def backlog(self) -> int:
        return len(self._unanswered)

    async def __aenter__(self) -> "Parser":
        return self

    async def __aexit__(self, *_: object) -> None:
        self._keeper.cancel()
        await asyncio.wait([self._keeper])

    async def parse(
        self, body: bytes, url: str, charset: str | None, wanted: Wanted, rendered: bool = False
    ) -> Parsed:
        answer = asyncio.get_running_loop().create_future()
        question = _Question(parser_process.message(body, url, charset, rendered, *wanted), answer)
        self._unanswered.append(question)
        self._asked.set()
        self._send(question)
        return await question.answer

    def _send(self, question: _Question) -> None:
        """The pages of one turn of the loop go together, and so wake the process once."""
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(question.message)

    def _flush(self) -> None:
        messages, self._unsent = self._unsent, []
        if messages and self._pipe and not self._pipe.is_closing():
            self._pipe.writelines(messages)

    async def _keep(self, lazy: bool) -> None:
        if lazy:
            await self._asked.wait()
        suspect = None
        while True:
            try:
                await self._run_process()
            except (OSError, EOFError) as error:
                logger.error("An HTML parser stopped, and is started again: %r", error)
            if self._unanswered and self._unanswered[0] is suspect:
                with suppress(asyncio.InvalidStateError):
                    self._unanswered.popleft().answer.set_exception(Unreadable())
            elif self._unanswered:
                suspect = self._unanswered[0]
            if not self._unanswered:
                self._asked.clear()
                await self._asked.wait()

    async def _run_process(self) -> None:
        # Not the loop's own subprocesses: uvloop cannot start two from different threads at once.
        ours, theirs = socket.socketpair()
        with ours, theirs:
            for side in (ours, theirs):
                with suppress(OSError):  # Some systems refuse what they cannot grant in full.
                    side.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, UNDER_WAY_BYTES)
            end = theirs.fileno()
            process = subprocess.Popen(COMMAND, stdin=end, stdout=end, cwd=_PACKAGES)
            try:
                theirs.close()
                await self._converse(ours)
            finally:
                process.kill()
                process.wait()

    async def _converse(self, connection: socket.socket) -> None:
        answers, self._pipe = await asyncio.open_unix_connection(sock=connection.dup())
        with closing(self._pipe):
            self._unsent = [question.message for question in self._unanswered]
            self._flush()
            while True:
                length = await answers.readexactly(LENGTH.size)
                values = pickle.loads(await answers.readexactly(*LENGTH.unpack(length)))
                with suppress(asyncio.InvalidStateError):  # Its page was given up meanwhile.
                    self._unanswered.popleft().answer.set_result(Parsed(*values))
