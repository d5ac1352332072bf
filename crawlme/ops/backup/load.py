"""Loading a backup into an empty database: all of it, or nothing."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import orjson
from django.contrib.sessions.models import Session
from django.db import connection, transaction

from core.db import schema, sql
from core.encryption import also_reading
from core.errors import Refusal
from crawlme.ops.backup import FORMAT
from crawlme.ops.backup.tables import Columns, column_list, set_last_id, tables_of
from crawlme.ops.secrets.rotation import encrypt_again
from submissions.queue.restores import pause

# PostgreSQL reads the others as the backup spells them.
CONVERTED = {"BinaryField"} if sql.POSTGRES else {"BinaryField", "DateTimeField", "UUIDField"}


def load(source: IO[bytes], *, is_current: bool = False) -> int:
    """Return the number of rows. Credentials end up encrypted with this installation's secret.

    Unless nothing has happened since the backup, deliveries are held and everyone is signed out.
    """
    lines = _lines(source)
    header = next(lines, None)
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise Refusal("This is not a backup that `crawlme backup` wrote.")
    with schema.setup_lock(), connection.constraint_checks_disabled(), transaction.atomic():
        if connection.introspection.table_names():
            raise Refusal(
                "This database is not empty, and a restore overwrites nothing. Name a new"
                " database in DATABASE_URL, or a new folder in CRAWLME_DATA_DIR."
            )
        history = schema.History()
        history.migrate_to(migrations := history.latest(map(tuple, header["migrations"])))
        with _foreign_keys_checked_afterwards():
            rows = _load_tables(lines, tables_of(history.models_at(migrations)))
        with also_reading(header["secrets"]):  # A migration may read a credential.
            schema.History().migrate_to_this_release()
        encrypt_again(old_secrets=header["secrets"])
        if not is_current:
            Session.objects.all().delete()
            pause.begin(sql.aware(header["written_at"]))
    if sql.POSTGRES:
        sql.execute("ANALYZE")
    return rows


def _lines(source: IO[bytes]) -> Iterator[Any]:
    try:
        with gzip.open(source) as packed:
            yield from map(orjson.loads, packed)
    except (gzip.BadGzipFile, zlib.error, EOFError, orjson.JSONDecodeError) as error:
        raise Refusal(
            f"This is no backup, or a damaged one, so nothing was restored: {error}"
        ) from None


@contextmanager
def _foreign_keys_checked_afterwards() -> Iterator[None]:
    if not sql.POSTGRES:
        yield
        connection.check_constraints()
        return
    # Deferring them would keep a note for every row in the server's memory.
    sql.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
    sql.execute("SET LOCAL enable_seqscan = on")
    keys = sql.fetch_all(
        "SELECT conrelid::regclass::text, quote_ident(conname), pg_get_constraintdef(oid)"
        " FROM pg_constraint WHERE contype = 'f' AND pg_table_is_visible(conrelid)"
    )
    for table, name, _ in keys:
        sql.execute(f"ALTER TABLE {table} DROP CONSTRAINT {name}")
    yield
    for table, name, definition in keys:
        sql.execute(f"ALTER TABLE {table} ADD CONSTRAINT {name} {definition}")


def _load_tables(lines: Iterator[Any], tables: dict[str, Columns]) -> int:
    table, columns, rows = "", Columns(), 0
    for line in lines:
        if isinstance(line, dict) and "table" in line:
            table = line["table"]
        if _is_retired(table) and "last_ids" not in line:
            continue
        if isinstance(line, list):
            _insert(table, columns, line)
            rows += len(line)
        elif "table" in line:
            if not set(line["columns"]) <= tables.get(table, {}).keys():
                raise Refusal(f"The backup's table {table} does not match its migrations.")
            columns = {name: tables[table][name] for name in line["columns"]}
        else:
            for table, last in line["last_ids"].items():
                if not _is_retired(table):
                    set_last_id(table, tables[table], last)
            next(lines, None)  # Reading to the end verifies gzip's checksum.
            return rows
    raise Refusal("The backup ends early, so nothing was restored.")


def _is_retired(table: str) -> bool:
    return table.partition("_")[0] in schema.RETIRED_APPS


def _insert(table: str, columns: Columns, rows: list[list[Any]]) -> None:
    for position, field in enumerate(columns.values()):
        if field.get_internal_type() in CONVERTED:
            for row in rows:
                row[position] = field.get_db_prep_save(field.to_python(row[position]), connection)
    target = f"{table} ({column_list(columns)})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if sql.POSTGRES:
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            cursor.executemany(
                f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(columns))})", rows
            )
