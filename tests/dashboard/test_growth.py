"""A page reads what it shows, however many hosts, batches and customers lie behind it."""

from datetime import UTC, datetime

import pytest
import time_machine
from django.db import connection, transaction

from core.db import sql
from submissions.intake import submit
from submissions.ordering.orders import Order
from tests.support.accounts import AccountFactory
from tests.support.pages import signed_in

pytestmark = pytest.mark.production_stores
PATHS = [
    "/overview",
    "/usage?since=2027-03-01",
    "/batches?until=2027-03-01",
    "/batches?since=2027-03-03",
    "/batches?status=FAILED",
    "/batches?status=PENDING",
    "/submissions?until=2027-03-01",
    "/submissions?host=first.test",
]


def rows_read():
    return sql.fetch_one(
        "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class"
        " WHERE relnamespace = 'public'::regnamespace"
    )[0]


def test_a_busy_day_of_many_hosts_is_not_read(audited):
    connection.cursor().execute("VACUUM")  # What earlier tests left in indexes would be counted.
    reseller = AccountFactory(role="reseller", sandbox=True, credits=5000)
    customer = AccountFactory(reseller=reseller, credits=5000)
    # One transaction keeps one connection, whose counts these are.
    with time_machine.travel(datetime(2027, 3, 1, tzinfo=UTC)) as clock, transaction.atomic():
        submit(customer.pk, Order(["https://first.test/"]))
        clock.move_to(datetime(2027, 3, 2, tzinfo=UTC))
        for batch in range(300):
            submit(customer.pk, Order([f"https://host-{batch}-{n}.test/" for n in range(2)]))
        connection.cursor().execute("ANALYZE")
        for account in (customer, reseller):
            client = signed_in(account)
            for path in PATHS:
                before = rows_read()
                assert client.get(path).status_code == 200
                assert rows_read() - before < 150, (account.role, path)


def test_a_resellers_usage_reads_no_more_for_what_it_does_not_show(audited):
    reseller = AccountFactory(role="reseller", sandbox=True, credits=50_000)
    customers = AccountFactory.create_batch(60, reseller=reseller)
    client, costs = signed_in(reseller), {}
    paths = ["/usage?group_by=host", "/usage?group_by=account,host", "/customers/usage?order=spent"]
    for hosts in (1, 10):
        for customer in customers:
            urls = [f"https://{customer.pk}-{hosts}-{n}.test/" for n in range(hosts)]
            submit(customer.pk, Order(urls))
        connection.cursor().execute("VACUUM ANALYZE")
        for path in paths * 2:  # The first reader stores a summary.
            with transaction.atomic():
                before = rows_read()
                assert client.get(path).status_code == 200
                costs[path, hosts] = int(rows_read() - before)

    assert [path for path in paths if costs[path, 10] > 1.5 * costs[path, 1]] == [], costs
