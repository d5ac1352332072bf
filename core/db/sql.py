"""Prepared SQL for the hot paths, and the phrases that PostgreSQL and SQLite spell differently."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from functools import cache, partial
from typing import Any, Literal

import orjson
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections, transaction

POSTGRES = "postgresql" in str(settings.DATABASES[DEFAULT_DB_ALIAS]["ENGINE"])
BULK_CACHE_KILOBYTES = 24_000

# SQLite needs no row locks: its transactions take turns.
LOCK = "FOR NO KEY UPDATE" if POSTGRES else ""
LOCK_OR_SKIP = "FOR NO KEY UPDATE SKIP LOCKED" if POSTGRES else ""
LEAST, GREATEST = ("least", "greatest") if POSTGRES else ("min", "max")
# Takes a column of ASCII text, and makes it match a lower-case LIKE pattern in any letter case.
FOLDED_ASCII = 'lower({} COLLATE "C")' if POSTGRES else "{}"
# A backslash escapes. Told so, PostgreSQL's prepared plan would rewrite the pattern for each row.
LIKE = "LIKE %s" if POSTGRES else r"LIKE %s ESCAPE '\'"
REGEX = "~ %s" if POSTGRES else "REGEXP %s"
# Follows a column, and takes `integers(...)` as its parameter.
IN_INTEGERS = "= ANY(%s::bigint[])" if POSTGRES else "IN (SELECT value FROM json_each(%s))"
# The same, unseen by PostgreSQL's planner, which would plan anew for every short list.
IN_FEW_INTEGERS = "= ANY((SELECT %s::bigint[])::bigint[])" if POSTGRES else IN_INTEGERS

ColumnType = Literal["bigint", "text", "timestamptz", "date", "jsonb"]
_FREE_TEXT = ("text", "jsonb")  # These travel as JSON, whose escapes are not those of an array.


def fetch_all(statement: str, params: Sequence[Any] = (), *, prepared: bool = True) -> list[Any]:
    """Rows as tuples. SQLite's times need `aware` before they are compared."""
    return _rows((_run if prepared else _run_plainly)(statement, params))


def fetch_one(statement: str, params: Sequence[Any] = ()) -> Any:
    rows = fetch_all(statement, params)
    return rows[0] if rows else None


def execute(statement: str, params: Sequence[Any] = ()) -> int:
    """Return the number of rows changed."""
    return int(_run(statement, params).cursor.rowcount)


def write(statement: str, params: Sequence[Any]) -> None:
    """As `execute`. In a transaction it travels with the next statement, which raises its error."""
    _run(statement, params, wait=False)


def ask(statement: str, params: Sequence[Any]) -> Callable[[], list[Any]]:
    """Travels as `write` does. Call the result once, in the same transaction, for the rows."""
    cursor = _run(statement, params, wait=False)
    return partial(_rows, cursor) if POSTGRES else _rows(cursor).copy


def _run(statement: str, params: Sequence[Any], wait: bool = True) -> Any:
    if not POSTGRES:
        return _run_plainly(statement, params)
    database: Any = connections[DEFAULT_DB_ALIAS]
    cursor = database.prepared_cursor(wait=wait)
    cursor.execute(statement, params)
    return cursor


def _run_plainly(statement: str, params: Sequence[Any]) -> Any:
    cursor = connections[DEFAULT_DB_ALIAS].cursor()
    cursor.execute(statement, params if POSTGRES else list(map(_stored_form, params)))
    return cursor


def _rows(cursor: Any) -> list[Any]:
    with cursor.db.wrap_database_errors:
        rows: list[Any] = cursor.cursor.fetchall()
    return rows


def _stored_form(value: Any) -> Any:
    if isinstance(value, datetime):
        return str(value.astimezone(UTC).replace(tzinfo=None))
    return str(value) if isinstance(value, date) else value


def aware(moment: datetime | str) -> datetime:
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def integers(values: Iterable[int | None]) -> str:
    return _array(list(values))


def _array(values: Sequence[Any]) -> str:
    array = orjson.dumps(values).decode()
    return f"{{{array[1:-1]}}}" if POSTGRES else array


def among(texts: Iterable[str]) -> tuple[str, str]:
    """A condition to follow a text column, and its parameter."""
    array = orjson.dumps(list(texts)).decode()
    if POSTGRES:
        return "= ANY(ARRAY(SELECT json_array_elements_text(%s::json)))", array
    return "IN (SELECT value FROM json_each(%s))", array


def in_subquery(select: str) -> str:
    """Follows a column, which is then looked up by its index for each row that is selected."""
    return f"= ANY(ARRAY({select}))" if POSTGRES else f"IN ({select})"


def by_index(column: str, values: Iterable[int]) -> tuple[str, list[str]]:
    """Follows a join to a `table`, so that PostgreSQL finds the rows by the column's index.

    SQLite does so unasked. Given this condition, it would read the `table` anew for each row.
    """
    return (f"AND {column} {IN_INTEGERS}", [integers(values)]) if POSTGRES else ("", [])


def table(**columns: tuple[ColumnType, Sequence[Any]]) -> tuple[str, list[str]]:
    """A subquery over parallel lists, and its parameters. Its column `position` counts from 0.

    The SQL does not depend on the number of rows, so one prepared statement serves every size.
    """
    subquery = _subquery(tuple([(name, kind) for name, (kind, _) in columns.items()]))
    if POSTGRES:
        return subquery, [
            orjson.dumps(values).decode() if kind in _FREE_TEXT else _array(values)
            for kind, values in columns.values()
        ]
    lists = [
        values if kind in ("bigint", "text") else [_stored_form(value) for value in values]
        for kind, values in columns.values()
    ]
    return subquery, [orjson.dumps(list(zip(*lists, strict=True))).decode()]


@cache
def _subquery(columns: tuple[tuple[str, ColumnType], ...]) -> str:
    names = [name for name, _ in columns]
    if not POSTGRES:
        picks = [f"json_extract(value, '$[{n}]') AS {name}" for n, name in enumerate(names)]
        return f"(SELECT {', '.join(picks)}, key AS position FROM json_each(%s))"
    # In the select list, the functions advance together. In FROM, each would first be stored.
    picks = [
        f"json_array_elements_text(%s::json)::{kind} AS {name}"
        if kind in _FREE_TEXT
        else f"unnest(%s::{kind}[]) AS {name}"
        for name, kind in columns
    ]
    return f"(SELECT *, row_number() OVER () - 1 AS position FROM (SELECT {', '.join(picks)}) AS s)"


def ask_for_ids(*one_each: str, **runs: int) -> Callable[[], Sequence[int]]:
    """An unused id of each table named, then the first of a run of so many. Travels as `ask` does.

    Insert them in the same transaction, or not at all. A table that has runs has only runs.
    """
    if POSTGRES:
        picks = [f"nextval('{name}_id_seq')" for name in one_each]
        picks += [f"reserve_ids('{name}_id_seq', %s)" for name in runs]
        counts = [max(1, count) for count in runs.values()]
    else:
        latest = "coalesce((SELECT seq FROM sqlite_sequence WHERE name = '{}'), 0)"
        picks, counts = [f"{latest.format(name)} + 1" for name in (*one_each, *runs)], []
    rows = ask(f"SELECT {', '.join(picks)}", counts)
    return lambda: rows()[0]


def install_functions() -> None:
    if POSTGRES:
        # The raise rolls the inner block back, which frees the lock at once. A sequence keeps its
        # value through a rollback.
        execute("""
            CREATE OR REPLACE FUNCTION reserve_ids(sequence regclass, count bigint)
            RETURNS bigint LANGUAGE plpgsql AS $$
            DECLARE first bigint;
            BEGIN
                BEGIN
                    PERFORM pg_advisory_xact_lock(sequence::oid::bigint);
                    first := nextval(sequence);
                    PERFORM setval(sequence, first + count - 1);
                    RAISE SQLSTATE 'CM000';
                EXCEPTION WHEN SQLSTATE 'CM000' THEN RETURN first;
                END;
            END $$""")


def make_append_only(table_name: str, but_for: str = "false") -> None:
    """`but_for` is the condition on `OLD` and `NEW` under which a row may be updated."""
    message = f"'{table_name} is append-only'"
    if POSTGRES:
        execute(
            f"CREATE OR REPLACE FUNCTION {table_name}_refuse() RETURNS trigger LANGUAGE plpgsql AS"
            f" $$ BEGIN IF TG_OP = 'UPDATE' AND ({but_for}) THEN RETURN NEW; END IF;"
            f" RAISE integrity_constraint_violation USING MESSAGE = {message}; END $$"
        )
        execute(
            f"CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE OR DELETE ON {table_name}"
            f" FOR EACH ROW EXECUTE FUNCTION {table_name}_refuse()"
        )
        return
    with transaction.atomic():
        for event, allowed in (("UPDATE", but_for), ("DELETE", "false")):
            execute(f"DROP TRIGGER IF EXISTS {table_name}_no_{event}")
            execute(
                f"CREATE TRIGGER {table_name}_no_{event} BEFORE {event} ON {table_name}"
                f" WHEN ({allowed}) IS NOT TRUE BEGIN SELECT RAISE(ABORT, {message}); END"
            )


def release() -> None:
    """Give this thread's connection back to the pool, before waiting on anything slow."""
    database = connections[DEFAULT_DB_ALIAS]
    if POSTGRES and not database.in_atomic_block:
        database.close()


@contextmanager
def bulk_writes() -> Iterator[None]:
    """Around transactions that each add some thousand rows all over an index. Outside any.

    With its usual small cache, SQLite would write a changed page several times before the commit,
    and copy it to a temporary file as well for each savepoint.
    """
    if POSTGRES:
        yield
        return
    (usual,) = fetch_one("PRAGMA cache_size")
    execute(f"PRAGMA cache_size = -{BULK_CACHE_KILOBYTES}")
    execute("PRAGMA temp_store = MEMORY")
    try:
        yield
    finally:
        execute(f"PRAGMA cache_size = {usual}")
        execute("PRAGMA temp_store = DEFAULT")


def disconnect() -> None:
    """Close the connection and the pool, with its threads, as a fork requires."""
    database: Any = connections[DEFAULT_DB_ALIAS]
    database.close()
    if POSTGRES:
        database.close_pool()
