"""Django's PostgreSQL backend, but it never hands out a connection that the server has closed."""

from typing import Any

import psycopg
from django.db.backends.postgresql import base


class DatabaseWrapper(base.DatabaseWrapper):
    _params: dict[str, Any] | None = None

    def get_connection_params(self) -> dict[str, Any]:
        # Django works these out again each time that a request takes a connection from the pool.
        self._params = self._params or super().get_connection_params()
        return dict(self._params)

    def get_new_connection(self, conn_params: Any) -> Any:
        pool: Any = self.pool
        while _was_closed(connection := super().get_new_connection(conn_params)) and pool:
            pool.putconn(connection)  # Which replaces it.
        return connection


def _was_closed(connection: psycopg.Connection) -> bool:
    """Django's own health check costs a round trip; this only reads what has already arrived."""
    try:
        connection.pgconn.consume_input()  # The server's farewell,
        connection.pgconn.consume_input()  # then the end of the stream.
    except psycopg.OperationalError:
        return True
    return False
