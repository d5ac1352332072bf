"""Chromium's DevTools protocol over a pipe: JSON messages, each ended by a zero byte."""

import asyncio
import itertools
import json
from collections.abc import Callable
from typing import Any, cast

import orjson

from fetching.rendering.errors import TabLost

MAX_MESSAGE_BYTES = 64 * 2**20

Message = dict[str, Any]
Listener = Callable[[str, Message], None]


class CallRefused(Exception):
    pass


class DevTools(asyncio.Protocol):
    """A session is one tab's share of the pipe. `listeners` get its events."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self.listeners: dict[str, Listener] = {}
        self.closed = False
        self._numbers = itertools.count(1)
        self._calls: dict[int, tuple[str, asyncio.Future[Message]]] = {}
        self._partial = bytearray()
        self._too_long = False

    def send(self, method: str, session: str = "", /, **params: Any) -> int:
        """For a command whose answer does not matter."""
        message = {"id": (number := next(self._numbers)), "method": method, "params": params}
        if session:
            message["sessionId"] = session
        if not self.transport.is_closing():
            self.transport.write(orjson.dumps(message) + b"\0")
        return number

    async def call(self, method: str, session: str = "", /, **params: Any) -> Message:
        if self.closed or (session and session not in self.listeners):
            raise TabLost
        number = self.send(method, session, **params)
        answer = asyncio.get_running_loop().create_future()
        self._calls[number] = (session, answer)
        try:
            return cast(Message, await answer)
        finally:
            del self._calls[number]

    def end_session(self, session: str) -> None:
        self.listeners.pop(session, None)
        for asked_of, answer in self._calls.values():
            if asked_of == session and not answer.done():
                answer.set_exception(TabLost())

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def connection_lost(self, _: Exception | None) -> None:
        self.closed = True
        for session in ["", *self.listeners]:
            self.end_session(session)

    def data_received(self, data: bytes) -> None:
        *ends, rest = data.split(b"\0")
        for end in ends:
            whole, too_long = self._partial + end, self._too_long
            self._partial, self._too_long = bytearray(), False
            if not too_long:
                self._receive(_decode(whole))
        self._partial += rest
        if len(self._partial) > MAX_MESSAGE_BYTES:  # Its page waits for it until the deadline.
            self._partial, self._too_long = bytearray(), True

    def _receive(self, message: Message) -> None:
        if "id" not in message:
            if listener := self.listeners.get(message.get("sessionId", "")):
                listener(message["method"], message.get("params", {}))
        elif (call := self._calls.get(message["id"])) and not call[1].done():
            if "error" in message:
                call[1].set_exception(CallRefused(message["error"]["message"]))
            else:
                call[1].set_result(message["result"])


def _decode(data: bytearray) -> Message:
    try:
        return cast(Message, orjson.loads(data))
    except orjson.JSONDecodeError:  # JavaScript's strings can hold half of a surrogate pair.
        return cast(Message, json.loads(data.decode(errors="replace")))
