"""Django's SQLite backend, but every write waits for its turn."""

from typing import Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base, features

from core.db.backends.sqlite3 import folding
from core.db.backends.sqlite3.turns import Turns, turns_at

WRITES = ("INSERT", "UPDATE", "DELETE", "BEGIN IMMEDIATE")


class Cursor(base.SQLiteCursorWrapper):
    database: "DatabaseWrapper"

    def execute(self, query: str, params: Any = None) -> Any:
        if self.connection.in_transaction or not query.startswith(WRITES):
            return super().execute(query, params)
        self.database.take_turn()
        try:
            return super().execute(query, params)
        finally:
            self.database.end_turn()


class Features(features.DatabaseFeatures):
    max_query_params = 32766  # SQLite's own limit since 3.32. Django would split inserts at 999.


class DatabaseWrapper(base.DatabaseWrapper):
    features_class = Features
    turn: Turns | None = None

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        connection = super().get_new_connection(conn_params)
        connection.create_function(folding.FUNCTION, 1, folding.casefold, deterministic=True)
        return connection

    def create_cursor(self, name: str | None = None) -> Any:
        cursor = self.connection.cursor(factory=Cursor)
        cursor.database = self
        return cursor

    def take_turn(self) -> None:
        if self.turn:  # SQLite rolled the last transaction back by itself, as on a full disk.
            return
        turns = turns_at(f"{self.settings_dict['NAME']}-turns")
        if not turns.take(self.settings_dict["OPTIONS"]["timeout"]):
            raise OperationalError("database is locked")
        self.turn = turns

    def end_turn(self, *, closed: bool = False) -> None:
        if self.turn and (closed or not self.connection.in_transaction):
            turn, self.turn = self.turn, None
            turn.give_back()

    def _commit(self) -> None:
        try:
            super()._commit()  # type: ignore[misc]
        finally:
            self.end_turn()

    def _rollback(self) -> None:
        try:
            super()._rollback()  # type: ignore[misc]
        finally:
            self.end_turn()

    def _close(self) -> None:
        try:
            super()._close()  # type: ignore[misc]
        finally:
            self.end_turn(closed=True)
