"""Runs prepared statements through libpq itself.

A psycopg cursor costs several times what PostgreSQL spends on our short statements. Values still
go through psycopg's own adapters.
"""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg import pq
from psycopg.adapt import PyFormat, Transformer

MAX_STATEMENTS = 500  # On one connection.
_SUCCEEDED = (pq.ExecStatus.TUPLES_OK, pq.ExecStatus.COMMAND_OK)


class PreparedCursor:
    """As much of a cursor as Django's wrapper, which logs and translates errors, needs."""

    _query = None  # Where Django's query log looks first.

    def __init__(self, connection: Any) -> None:
        if not hasattr(connection, "prepared_session"):
            connection.prepared_session = _Session(connection)
        self.session: _Session = connection.prepared_session

    def execute(self, statement: str, params: Sequence[Any]) -> None:
        self.rows, self.rowcount = self.session.run(statement, params)

    def fetchall(self) -> list[Any]:
        return self.rows


class _Session:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection
        self.names: dict[tuple[str, object], bytes] = {}
        context = psycopg.Cursor(connection)
        # Django's loader for times is written in Python; psycopg's gives the same values.
        times = psycopg.adapters.types["timestamptz"].oid
        loader: Any = psycopg.adapters.get_loader(times, pq.Format.TEXT)
        context.adapters.register_loader(times, loader)
        self.adapters = Transformer(context)

    def run(self, statement: str, params: Sequence[Any]) -> tuple[list[Any], int]:
        server, adapters = self.connection.pgconn, self.adapters
        # psycopg begins a transaction only when one of its own cursors first needs it.
        if (
            not self.connection.autocommit
            and server.transaction_status == pq.TransactionStatus.IDLE
        ):
            self._checked(server.exec_(b"BEGIN"))
        values: Any = adapters.dump_sequence(params, [PyFormat.AUTO] * len(params))
        name = self.names.get((statement, adapters.types)) or self._prepare(statement)
        result = self._checked(server.exec_prepared(name, values, adapters.formats))
        adapters.set_pgresult(result)
        rows = adapters.load_rows(0, result.ntuples, tuple) if result.ntuples else []
        adapters.set_pgresult(None)
        return rows, result.command_tuples or 0

    def _prepare(self, statement: str) -> bytes:
        server, types = self.connection.pgconn, self.adapters.types
        if len(self.names) >= MAX_STATEMENTS:
            self._checked(server.exec_(b"DEALLOCATE ALL"))
            self.names.clear()
        name = b"crawlme_%d" % len(self.names)
        self._checked(server.prepare(name, _numbered(statement).encode(), types))
        self.names[statement, types] = name
        return name

    def _checked(self, result: Any) -> Any:
        if result.status in _SUCCEEDED:
            return result
        if self.connection.closed:
            raise psycopg.OperationalError(result.get_error_message())
        raise psycopg.errors.error_from_result(result)


def _numbered(statement: str) -> str:
    """Each `%s` becomes `$1`, `$2` and so on, and `%%` becomes `%`."""
    numbers = itertools.count(1)
    return re.sub("%([s%])", lambda m: f"${next(numbers)}" if m[1] == "s" else "%", statement)
