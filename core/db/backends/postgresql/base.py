"""Django's PostgreSQL backend, in step with `core.db.prepared` and with a restarted server."""

from functools import cached_property
from typing import Any

import psycopg
from django.db import InternalError
from django.db.backends.postgresql import base

from core.db.prepared import PreparedCursor, session_of

SESSION_SETTINGS = {
    # A prepared plan outlives the statistics it was made from: one that scans a table while it is
    # small would go on scanning it as it grows.
    "enable_seqscan": "off",
    "jit": "off",
    # A frozen process must not keep its locks.
    "idle_in_transaction_session_timeout": "60s",
}


class DatabaseWrapper(base.DatabaseWrapper):
    def get_connection_params(self) -> dict[str, Any]:
        return self._connection_params.copy()

    @cached_property
    def _connection_params(self) -> dict[str, Any]:
        """Django would work them out again for every request."""
        return super().get_connection_params()

    def get_new_connection(self, conn_params: Any) -> Any:
        pool: Any = self.pool
        if not pool:
            return super().get_new_connection(conn_params)
        if pool.closed:
            pool.open()
        while _was_closed(connection := pool.getconn()):
            pool.putconn(connection)  # Which replaces it.
        return connection

    def close_if_unusable_or_obsolete(self) -> None:
        """The pool judges a connection when it comes back."""
        self.close()

    def _set_autocommit(self, autocommit: bool) -> None:
        if self.connection.autocommit != autocommit:
            super()._set_autocommit(autocommit)  # type: ignore[misc]

    def _configure_connection(self, connection: psycopg.Connection) -> bool:
        """By a statement, since poolers refuse start-up options. Those in DATABASE_URL still win.

        A full pooler makes this wait, so the pool hands out no connection that has no server.
        """
        super()._configure_connection(connection)  # type: ignore[misc]
        connection.execute(
            "SELECT set_config(name, wanted, false)"
            " FROM unnest(%s::text[], %s::text[]) AS ours (name, wanted)"
            " JOIN pg_settings USING (name) WHERE source <> 'client'",
            [list(SESSION_SETTINGS), list(SESSION_SETTINGS.values())],
        )
        return True

    def prepared_cursor(self, *, wait: bool) -> Any:
        """Inside Django's wrapper, which logs queries, translates errors and guards `atomic`."""
        if self.connection is None:
            self.ensure_connection()
        cursor = PreparedCursor(self.connection, wait=wait or not self.in_atomic_block)
        wrap: Any = self.make_debug_cursor if self.queries_logged else self.make_cursor
        return wrap(cursor)

    def create_cursor(self, name: str | None = None) -> Any:
        if (session := session_of(self.connection)).unsent:
            session.send()
        return super().create_cursor(name)

    def _commit(self) -> None:
        session = session_of(self.connection)
        # A write's error comes late, so it may have been caught in place of another's.
        if session.server.transaction_status == psycopg.pq.TransactionStatus.INERROR:
            raise InternalError("The transaction has failed, and cannot be committed.")
        if session.unsent:
            with self.wrap_database_errors:
                session.add("COMMIT")
                session.send()
        else:
            super()._commit()  # type: ignore[misc]

    def _rollback(self) -> None:
        self._drop_unsent()
        super()._rollback()  # type: ignore[misc]

    def _savepoint_rollback(self, sid: str) -> None:
        self._drop_unsent()  # Taking the savepoint sent all that came before it.
        super()._savepoint_rollback(sid)  # type: ignore[misc]

    def _close(self) -> None:
        self._drop_unsent()
        super()._close()  # type: ignore[misc]

    def _drop_unsent(self) -> None:
        if self.connection:
            session_of(self.connection).unsent.clear()


def _was_closed(connection: psycopg.Connection) -> bool:
    """Django's own health check costs a round trip; this only reads what has already arrived."""
    try:
        connection.pgconn.consume_input()  # The server's farewell,
        connection.pgconn.consume_input()  # then the end of the stream.
    except psycopg.OperationalError:
        return True
    return False
