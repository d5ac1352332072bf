"""The tables as they were at some set of migrations, whatever the models look like now."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import AutoField, Field

from core.db import sql
from core.errors import Refusal

Migration = tuple[str, str]
Columns = dict[str, Field[Any, Any]]


def latest_of(loader: MigrationLoader, applied: Iterable[Migration]) -> list[Migration]:
    applied = set(applied)
    if unknown := sorted(applied - loader.graph.nodes.keys()):
        raise Refusal(
            f"This data comes from a later release of CrawlMe, with {'.'.join(unknown[0])}."
            " Use that release or a newer one."
        )
    nodes = loader.graph.node_map
    return sorted(
        name
        for name in applied
        if not any(
            child.key in applied and child.key[0] == name[0] for child in nodes[name].children
        )
    )


def tables_at(loader: MigrationLoader, migrations: list[Migration]) -> dict[str, Columns]:
    models = loader.project_state(migrations).apps.get_models(include_auto_created=True)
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
