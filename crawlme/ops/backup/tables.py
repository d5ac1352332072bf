"""The tables as they were at some set of migrations, whatever the models look like now."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db import connection
from django.db.models import AutoField, Field, Model

from core.db import sql

Columns = dict[str, Field[Any, Any]]


def tables_of(models: Iterable[type[Model]]) -> dict[str, Columns]:
    return {
        model._meta.db_table: {
            str(field.column): field
            for field in model._meta.local_concrete_fields
            if not field.generated
        }
        for model in models
    }


def column_list(columns: Iterable[str]) -> str:
    return ", ".join(map(connection.ops.quote_name, columns))


def last_ids(tables: Mapping[str, Columns]) -> dict[str, int]:
    """These outlast a purge, which the highest stored id does not."""
    if not sql.POSTGRES:
        found = sql.fetch_all("SELECT name, seq FROM sqlite_sequence")
        return {table: last for table, last in found if table in tables and last}
    statement = "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s)::regclass)"
    return {
        table: last
        for table, columns in tables.items()
        if (column := _id_column(columns))
        and (last := sql.fetch_one(statement, [table, column])[0])
    }


def set_last_id(table: str, columns: Columns, last: int) -> None:
    if sql.POSTGRES:
        statement = "SELECT setval(pg_get_serial_sequence(%s, %s), %s)"
        sql.execute(statement, [table, _id_column(columns), last])
    else:
        sql.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
        sql.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, last])


def _id_column(columns: Columns) -> str | None:
    return next((name for name, field in columns.items() if isinstance(field, AutoField)), None)
