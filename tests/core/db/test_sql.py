from contextlib import suppress
from datetime import UTC, date, datetime
from functools import partial

import pytest
from django.db import DatabaseError, IntegrityError, transaction

from core.db import prepared, sql
from core.models import Option

INSERT = "INSERT INTO core_option (name, value) VALUES (%s, %s)"


def test_a_table_carries_any_text_and_nulls(store):
    texts = ['a"b\\c', "{1,2}", "line\nbreak é 100%s", "NULL", None]
    table, values = sql.table(word=("text", texts), number=("bigint", [2**63 - 1, -1, 0, None, 7]))

    rows = sql.fetch_all(f"SELECT word, number, position FROM {table} AS t", values)

    assert rows == list(zip(texts, [2**63 - 1, -1, 0, None, 7], range(5), strict=True))


def test_a_table_carries_times_and_dates(store):
    moment = datetime(2027, 1, 2, 3, 4, 5, 600, UTC)
    table, values = sql.table(at=("timestamptz", [moment]), day=("date", [date(2027, 1, 2)]))

    at, day = sql.fetch_one(f"SELECT at, day FROM {table} AS t", values)

    assert (sql.aware(at), str(day)) == (moment, "2027-01-02")


def test_statements_join_djangos_transaction_and_raise_its_errors(store):
    @transaction.atomic
    def insert_twice():
        assert sql.execute(INSERT, ["a", "1"]) == 1
        sql.execute(INSERT, ["a", "2"])

    with pytest.raises(IntegrityError):
        insert_twice()
    assert not Option.objects.exists()


def test_writes_keep_their_order_and_their_savepoints(store):
    @transaction.atomic
    def write_then_fail():
        sql.write(INSERT, ["undone", "1"])
        raise LookupError

    with transaction.atomic():
        sql.write(INSERT, ["first", "1"])
        with pytest.raises(LookupError):
            write_then_fail()
        sql.write(INSERT, ["second", "1"])
        assert Option.objects.count() == 2
        sql.write(INSERT, ["third", "1"])
        assert sql.fetch_one("SELECT count(*) FROM core_option") == (3,)
        sql.write(INSERT, ["last", "1"])
    with pytest.raises(LookupError):
        write_then_fail()
    sql.write(INSERT, ["alone", "1"])
    sql.release()

    assert {row.name for row in Option.objects.all()} == {
        "first",
        "second",
        "third",
        "last",
        "alone",
    }


def test_a_question_is_answered_as_of_its_place(store):
    with transaction.atomic():
        before = sql.ask("SELECT name FROM core_option", [])
        sql.write(INSERT, ["a", "1"])
        after = sql.ask("SELECT name FROM core_option", [])

        assert (after(), before()) == ([("a",)], [])


@pytest.mark.parametrize("then", [list, Option.objects.count, partial(sql.fetch_one, "SELECT 1")])
def test_a_failed_write_commits_nothing_and_runs_no_hook(store, then):
    committed = []

    @transaction.atomic
    def write_twice():
        transaction.on_commit(lambda: committed.append(True))
        for name in ("a", "a", "b"):
            sql.write(INSERT, [name, "1"])
        then()

    with pytest.raises(IntegrityError):
        write_twice()
    assert (committed, Option.objects.count()) == ([], 0)


@pytest.mark.production_stores
def test_a_late_error_that_is_caught_still_fails_the_commit(store):
    @transaction.atomic
    def swallow():
        sql.write(INSERT, ["a", "1"])
        sql.write(INSERT, ["a", "2"])
        with suppress(IntegrityError), transaction.atomic():
            pass

    with pytest.raises(DatabaseError, match="cannot be committed"):
        swallow()


@pytest.mark.production_stores
def test_a_connection_lost_among_writes_commits_nothing(store):
    @transaction.atomic
    def write_and_die():
        sql.write(INSERT, ["a", "1"])
        sql.write("SELECT pg_terminate_backend(pg_backend_pid())", [])

    with pytest.raises(DatabaseError):
        write_and_die()
    sql.release()

    assert not Option.objects.exists()


@pytest.mark.production_stores
def test_prepared_statements_do_not_pile_up(store, monkeypatch):
    monkeypatch.setattr(prepared, "MAX_STATEMENTS", 3)

    assert [sql.fetch_one(f"SELECT {n % 5} + %s", [1])[0] for n in range(10)] == [1, 2, 3, 4, 5] * 2
    assert sql.fetch_one("SELECT count(*) FROM pg_prepared_statements")[0] <= 3


@pytest.mark.production_stores
def test_a_lost_connection_is_a_database_error(store):
    with pytest.raises(DatabaseError):
        sql.execute("SELECT pg_terminate_backend(pg_backend_pid())")
    sql.release()

    assert sql.fetch_one("SELECT 1") == (1,)
