"""Runs prepared statements through libpq itself, and lets them share a round trip.

With psycopg's own prepared statements and pipeline, an order of one URL takes a third more CPU
time. Values still go through psycopg's adapters.
"""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg import generators, pq
from psycopg.abc import PQGen
from psycopg.adapt import PyFormat, Transformer

MAX_STATEMENTS = 500  # On one connection.
_AUTO = [PyFormat.AUTO]
_SUCCEEDED = (pq.ExecStatus.TUPLES_OK, pq.ExecStatus.COMMAND_OK)


class PreparedCursor:
    """As much of a cursor as Django's wrapper, which logs and translates errors, needs."""

    _query = None  # Where Django's query log looks first.

    def __init__(self, connection: Any, *, wait: bool = True) -> None:
        self.session, self.wait = session_of(connection), wait

    def execute(self, statement: str, params: Sequence[Any]) -> None:
        self.call = self.session.add(statement, params)
        if self.wait:
            self.session.send()

    def fetchall(self) -> list[Any]:
        if self.call.result is None:
            self.session.send()
        return self.session.rows_of(self.call.result)

    @property
    def rowcount(self) -> int:
        return self.call.result.command_tuples or 0


@dataclass(slots=True)
class _Call:
    arguments: tuple[bytes, Any, Any]
    result: Any = None


def session_of(connection: Any) -> "Session":
    if not hasattr(connection, "prepared_session"):
        connection.prepared_session = Session(connection)
    session: Session = connection.prepared_session
    return session


class Session:
    """Whoever else uses the connection must first `send` what is `unsent`, or clear it."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection, self.server = connection, connection.pgconn
        self.names: dict[tuple[str, object], bytes] = {}
        self.numbers = itertools.count()
        self.unsent: list[_Call] = []
        context = psycopg.Cursor(connection)
        # Django's loader for times is written in Python; psycopg's gives the same values.
        times = psycopg.adapters.types["timestamptz"].oid
        loader: Any = psycopg.adapters.get_loader(times, pq.Format.TEXT)
        context.adapters.register_loader(times, loader)
        self.adapters = Transformer(context)

    @property
    def in_transaction(self) -> bool:
        return self.server.transaction_status != pq.TransactionStatus.IDLE

    def add(self, statement: str, params: Sequence[Any] = ()) -> _Call:
        if not self.unsent:
            self._forget_if_full()
        call = self._call(statement, params)
        # psycopg begins a transaction only when one of its own cursors first needs it.
        if not (self.unsent or self.connection.autocommit or self.in_transaction):
            self.unsent.append(self._call("BEGIN", ()))
        self.unsent.append(call)
        return call

    def send(self) -> None:
        """Run the unsent statements in order, up to any that fails."""
        calls, self.unsent = self.unsent, []
        if len(calls) == 1:
            results = [self.server.exec_prepared(*calls[0].arguments)]
        else:
            results = self._pipelined(calls)
        for call, result in zip(calls, results, strict=False):
            self._check(result)
            call.result = result

    def rows_of(self, result: Any) -> list[Any]:
        if not result.ntuples:
            return []
        self.adapters.set_pgresult(result)
        rows = self.adapters.load_rows(0, result.ntuples, tuple)
        self.adapters.set_pgresult(None)
        return rows

    def _pipelined(self, calls: list[_Call]) -> list[Any]:
        try:
            return self.connection.wait(self._exchange(calls))
        except BaseException:
            self.server.finish()  # Halfway through a pipeline, it is no use to the next caller.
            raise

    def _exchange(self, calls: list[_Call]) -> PQGen[list[Any]]:
        server = self.server
        server.enter_pipeline_mode()
        for call in calls:
            server.send_query_prepared(*call.arguments)
        server.pipeline_sync()
        yield from generators.send(server)
        results = []
        for _ in calls:
            results += yield from generators.fetch_many(server)
        yield from generators.fetch_many(server)  # The answer to the sync.
        server.exit_pipeline_mode()
        return results

    def _call(self, statement: str, params: Sequence[Any]) -> _Call:
        values = self.adapters.dump_sequence(params, _AUTO * len(params))
        key = (statement, self.adapters.types)
        if key not in self.names:
            name = b"crawlme_%d" % next(self.numbers)
            self._check(self.server.prepare(name, _numbered(statement).encode(), key[1]))
            self.names[key] = name
        return _Call((self.names[key], values, self.adapters.formats))

    def _forget_if_full(self) -> None:
        if len(self.names) >= MAX_STATEMENTS:
            self._check(self.server.exec_(b"DEALLOCATE ALL"))
            self.names.clear()

    def _check(self, result: Any) -> None:
        if result.status in _SUCCEEDED:
            return
        if self.connection.closed:
            raise psycopg.OperationalError(result.get_error_message())
        raise psycopg.errors.error_from_result(result)


def _numbered(statement: str) -> str:
    """Each `%s` becomes `$1`, `$2` and so on, and `%%` becomes `%`."""
    numbers = itertools.count(1)
    return re.sub("%([s%])", lambda m: f"${next(numbers)}" if m[1] == "s" else "%", statement)
