import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest
import time_machine
from lxml import html

from accounts import ledger
from core.options import set_option
from submissions import ending
from submissions.intake import submit
from submissions.ordering.orders import Order
from submissions.purge import purge
from tests.support.accounts import AccountFactory, Api
from tests.support.dispatch import drain
from tests.support.pages import csv_rows, signed_in, text_of

URLS = [f"https://shop.test/{'fail' if n % 10 == 0 else 'page'}/{n}" for n in range(120)]


@pytest.fixture
def account(audited):
    with time_machine.travel(datetime(2027, 3, 5, 12, tzinfo=UTC)):
        set_option("url_price", "0.07")
        account = AccountFactory(sandbox=True)
        submit(account.pk, Order(URLS, name="=2+2"))
        drain()
        submit(account.pk, Order(["https://blog.test/waiting"]))
        yield account


@pytest.fixture
def client(account):
    return signed_in(account)


def leaf_through(client, path, query, direction="next"):
    """The URLs on each page, and the last page's query."""
    pages = []
    while True:
        document = html.fromstring(client.get(path + query).content)
        pages.append([cell.text.strip() for cell in document.find_class("url")])
        if not (links := document.xpath("//a[@rel=$rel]/@href", rel=direction)):
            return pages, query
        query = links[0]


def test_pages_keep_their_filters_forward_and_back(client, account):
    batch = account.batches.earliest("pk")
    good = [url for url in URLS if "page" in url]

    for path, expected in (("/submissions", good[::-1]), (f"/batches/{batch.pk}", good)):
        pages, last = leaf_through(client, path, "?status=success&host=SHOP.test")
        assert pages == [expected[:50], expected[50:100], expected[100:]]
        assert leaf_through(client, path, last, "prev")[0] == pages[::-1]


def test_an_export_holds_the_whole_filtered_list_and_runs_no_formula(client):
    failed = csv_rows(client.get("/submissions?status=FAILED&since=2027-03-05&format=csv"))
    (batch,) = csv_rows(client.get("/batches?status=PARTIAL&until=2027-03-05&name=2&format=csv"))

    assert [row["url"] for row in failed] == URLS[::10][::-1]
    assert (batch["name"], batch["credit_cost"], batch["refunded"]) == ("'=2+2", "8.4", "0.84")
    assert csv_rows(client.get("/batches?since=2027-03-06&format=csv")) == []


@pytest.mark.parametrize(
    "path", ["/submissions", "/batches", "/transactions", "/transactions/statements", "/usage"]
)
def test_ndjson_holds_what_csv_does(client, path):
    address = f"{path}?since=2027-03-01&until=2027-03-31"
    assert b"format=ndjson" in client.get(address).content

    rows = csv_rows(client.get(f"{address}&format=csv"))
    items = list(map(json.loads, client.get(f"{address}&format=ndjson").getvalue().splitlines()))

    assert rows
    assert list(map(list, items)) == list(map(list, rows))
    for item, row in zip(items, rows, strict=True):
        numbers = {name: value for name, value in item.items() if isinstance(value, int | float)}
        assert numbers
        assert numbers == {name: float(row[name]) for name in numbers}


@pytest.mark.parametrize(
    ("address", "status", "cause"),
    [
        ("/submissions?since=soon", 200, "Enter a valid date"),
        ("/submissions?since=2027-03-02&until=2027-03-01", 200, "before the first date"),
        ("/submissions?host=a+b&format=csv", 422, "Write a host like"),
        ("/submissions?text=%00", 400, "NUL"),
        (f"/submissions?before={'9' * 30}&since=0001-01-01&until=9999-12-31", 200, "waiting"),
        (f"/batches?customer={'9' * 30}", 404, "no such page"),
        ("/batches?status=lost", 200, "Select a valid choice"),
        ("/transactions?month=March", 422, "Write a month like"),
    ],
)
def test_a_bad_filter_names_its_cause(client, address, status, cause):
    answer = client.get(address)

    assert (answer.status_code, cause in text_of(answer)) == (status, True)


def test_a_batch_explains_failures_and_outlives_its_rows(client, account):
    finished, waiting = account.batches.order_by("pk")

    page = client.get(f"/batches/{finished.pk}")
    assert (
        "Successful 108 Failed 12 In progress 0 Credits charged 8.40 Credits refunded 0.84"
        in text_of(page)
    )
    assert "fails every URL whose path holds /fail" in text_of(page)
    assert "Success does not mean indexed" in text_of(page)
    assert b"data-live" not in page.content
    assert b"data-live" in client.get(f"/batches/{waiting.pk}").content

    set_option("retention_days", 0)
    with time_machine.travel(datetime(2027, 3, 6, tzinfo=UTC)):
        purge()
        assert "120 of this batch's are no longer listed" in text_of(
            client.get(f"/batches/{finished.pk}")
        )
        overview = text_of(client.get("/overview"))
    assert "Successful 108 Failed or cancelled 12 In progress 1" in overview
    assert "Sandbox account." in overview


def test_transactions_and_statements_agree_with_the_balance(client, account):
    ledger.adjust(account, -50, "@note")

    entries = csv_rows(client.get("/transactions?month=2027-03&format=csv"))[::-1]
    (statement,) = csv_rows(client.get("/transactions/statements?format=csv"))

    running = Decimal(0)
    for entry in entries:
        running += Decimal(entry["amount"])
        assert Decimal(entry["balance_after"]) == running
    assert (entries[-1]["amount"], entries[-1]["note"]) == ("-0.5", "'@note")
    assert (statement["spent"], statement["closing"]) == ("7.63", "991.87")
    for kind in ("csv", "ndjson"):
        by_api = Api(account).get(f"ledger?month=2027-03&format={kind}").getvalue()
        assert client.get(f"/transactions?month=2027-03&format={kind}").getvalue() == by_api
    assert running * 100 == account.balance == 991_87
    assert f'href="/batches/{entries[1]["job_id"]}"' in client.get("/transactions").content.decode()


def test_batches_are_found_by_day_across_customers_and_after_the_purge(audited):
    reseller = AccountFactory(role="reseller", sandbox=True)
    oak, elm = AccountFactory.create_batch(2, reseller=reseller)
    accounts = {"own": reseller, "oak": oak, "stranger": AccountFactory(sandbox=True), "elm": elm}
    for day in (1, 2, 4):
        with time_machine.travel(datetime(2027, 3, day, 23, 59, tzinfo=UTC)):
            for name, account in accounts.items():
                submit(account.pk, Order(URLS[1:3], name=f"{name} {day}"))
            drain()
    set_option("retention_days", 0)

    with time_machine.travel(datetime(2027, 3, 6, tzinfo=UTC)):
        assert purge() == 24
        client = signed_in(reseller)

        def found(query):
            return [row["name"] for row in csv_rows(client.get(f"/batches?format=csv&{query}"))]

        assert found("since=2027-03-02&until=2027-03-03") == ["elm 2", "oak 2", "own 2"]
        assert found(f"until=2027-03-02&customer={oak.pk}") == ["oak 2", "oak 1"]
        assert found("since=2027-03-03&name=ELM&status=COMPLETED") == ["elm 4"]
        assert found("since=2027-03-03&until=2027-03-03") == []


def test_a_cancelled_url_is_not_listed_as_failed(client, account):
    ending.cancel(account.batches.latest("pk"))

    assert "Cancelled 1 0 " in text_of(client.get("/batches"))
