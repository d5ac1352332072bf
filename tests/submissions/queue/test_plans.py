"""Statements are prepared while the tables are tiny. Their plans must hold as the tables grow."""

import pytest
from django.db import connection, transaction

from accounts.access.principals import Principal
from core.db import sql
from core.options import set_option
from submissions import intake
from submissions.models import Status
from submissions.ordering.orders import Order
from submissions.queue.dispatch.worker import deliver_due
from submissions.reports import listing
from submissions.reports.search import Search, find
from tests.support.accounts import AccountFactory
from tests.support.dispatch import drain

pytestmark = pytest.mark.production_stores
GROWING = ["submissions_submission", "submissions_batch", "accounts_charge"]


def rows_read():
    """By this transaction so far: from the tables themselves, and through their indexes."""
    statement = (
        "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class"
        " WHERE oid = %s::regclass OR oid IN (SELECT indexrelid FROM pg_index"
        " WHERE indrelid = %s::regclass)"
    )
    return {table: sql.fetch_one(statement, [table, table])[0] for table in GROWING}


@pytest.mark.parametrize("analyzed_while_tiny", [False, True])
def test_the_main_job_reads_no_more_from_tables_that_have_grown(audited, analyzed_while_tiny):
    # The planner would step over what earlier tests deleted, and that counts as reading.
    connection.cursor().execute(f"VACUUM (INDEX_CLEANUP ON) {', '.join(GROWING)}")
    set_option("url_price", 0)
    account = AccountFactory(sandbox=True)

    def submit(tag, count):
        urls = [f"https://a.example/{tag}/{n}{'/fail' * (n % 2)}" for n in range(count)]
        return intake.submit(account.pk, Order(urls, str(tag)))

    def main_job(tag):
        batch = submit(tag, 4).batch
        drain()
        listing.of_batch(batch, 0, 25)
        listing.newest(Principal.of(account), None, 0, 5)
        listing.newest(Principal.of(account), Status.FAILED, 0, 5)

    # One transaction keeps one connection, with its prepared plans, and keeps autovacuum out.
    with transaction.atomic():
        main_job("first")
        if analyzed_while_tiny:
            connection.cursor().execute("ANALYZE")
        for tag in range(12):
            main_job(tag)
        for tag in range(100, 400):
            submit(tag, 30)
        deliver_due()
        drain()
        main_job("warm")
        before = rows_read()
        main_job("last")
        after = rows_read()

    assert after["submissions_submission"] - before["submissions_submission"] < 200
    assert after["submissions_batch"] - before["submissions_batch"] < 100
    assert after["accounts_charge"] - before["accounts_charge"] < 100


def test_a_list_reads_one_page_from_a_table_that_was_never_analyzed(audited):
    set_option("url_price", 0)
    account = AccountFactory(sandbox=True)
    with transaction.atomic():
        cursor = connection.cursor()
        cursor.execute("TRUNCATE submissions_submission")
        cursor.execute("DELETE FROM pg_statistic WHERE starelid = %s::regclass", [GROWING[0]])
        for batch in range(150):
            intake.submit(
                account.pk, Order([f"https://a.example/{batch}/{n}" for n in range(1000)])
            )
        cursor.execute("SET LOCAL plan_cache_mode = force_custom_plan")
        before = rows_read()[GROWING[0]]
        listing.newest(Principal.of(account), None, 0, 100)
        find(Search(Principal.of(account), Status.PENDING), None, None, 100)

        assert rows_read()[GROWING[0]] - before < 1000
