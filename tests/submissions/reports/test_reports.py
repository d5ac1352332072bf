import base64
import csv
import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import pytest
import time_machine

from core import exports
from core.options import set_option
from dashboard.shared import paging
from submissions.models import Submission
from submissions.purge import purge
from tests.support.accounts import AccountFactory, Api
from tests.support.dispatch import drain
from tests.support.pages import link, signed_in, text_of


@pytest.fixture
def books(audited, monkeypatch):
    """An agency and two customers, who submit on the last day of January and the day after."""
    monkeypatch.setattr(exports, "CHUNK_ROWS", 2)
    with time_machine.travel(datetime(2027, 1, 31, 23, tzinfo=UTC)) as clock:
        set_option("url_price", "0.35")
        set_option("rate_limit_per_minute", 1000)
        agency = Api(AccountFactory(name="Agency", role="reseller", sandbox=True))
        oak, ash = (
            Api(AccountFactory(name=name, reseller=agency.account, credits=50))
            for name in ("Oak", "=Ash")
        )
        stranger = Api(AccountFactory(sandbox=True))

        def submit(api, name, *urls):
            return api.submit([f"https://{url}" for url in urls], name=name).json()["data"][
                "batch_id"
            ]

        ids = [
            submit(oak, "Spring sale", "oak.example/1", "www.oak.example/fail", "b.example/1"),
            submit(agency, "Own blog", "b.example/2"),
        ]
        foreign = submit(stranger, "Spring too", "oak.example/9")
        clock.shift(timedelta(hours=2))
        ids.append(submit(ash, "=SUM(A1)", "ash.example/1", "b.example/fail"))
        drain()
        ids.append(submit(oak, "", "oak.example/2"))
        yield SimpleNamespace(**locals())


def walk(api, path, name, /, **query):
    """Every item of a list, a page of one at a time."""
    items, cursor = [], ""
    while cursor is not None:
        page = api.data(path, limit=1, cursor=cursor, **query)
        items += page[name]
        cursor = page["next_cursor"]
    return items


def sheet(api, path, **query):
    response = api.get(path, {"format": "csv", **query})
    assert response.streaming
    return list(csv.DictReader(response.getvalue().decode("utf-8-sig").splitlines()))


def lines(api, path, **query):
    return list(
        map(json.loads, api.get(path, {"format": "ndjson", **query}).getvalue().splitlines())
    )


def test_batches_are_listed_with_filters(books):
    def found(api=books.agency, **query):
        return [books.ids.index(batch["id"]) for batch in walk(api, "batches", "batches", **query)]

    assert found() == [3, 2, 1, 0]
    assert found(books.oak) == found(account_id=books.oak.account.pk) == [3, 0]
    assert found(account_id=books.agency.account.pk) == [1]
    assert found(status="partial") == [2, 0]
    assert found(name="SPRING") == [0]
    assert found(until="2027-01-31") == [1, 0]
    assert found(since="2027-02-01", status="", name="") == [3, 2]


def test_many_batches_are_read_in_one_call(books):
    asked = [books.ids[3], books.foreign, books.ids[2], books.ids[0], books.ids[3]]

    states = books.oak.data("batches/states", ids=",".join(map(str, asked)))

    assert [batch["status"] for batch in states["batches"]] == ["PENDING", "PARTIAL"]
    assert states["not_found"] == [books.foreign, books.ids[2]]


def test_submissions_are_found_by_host_text_day_and_batch(books):
    def found(**query):
        rows = walk(books.agency, "submissions/search", "submissions", **query)
        assert rows == lines(books.agency, "submissions/search", **query)
        return [row["url"].removeprefix("https://") for row in rows]

    assert found(host="Oak.example") == ["oak.example/2", "www.oak.example/fail", "oak.example/1"]
    assert found(text="FAIL", since="2027-02-01") == ["b.example/fail"]
    assert found(batch_id=books.ids[0], status="failed") == ["www.oak.example/fail"]
    assert found(account_id=books.agency.account.pk) == ["b.example/2"]
    assert books.ash.get("submissions/search", {"batch_id": books.ids[0]}).status_code == 404


def test_the_specs_lists_export_too(books):
    failed = sheet(books.agency, "submissions", status="FAILED")
    of_batch = lines(books.agency, f"batches/{books.ids[0]}/submissions")

    assert ["/fail" in row["reason"] for row in failed] == [True, True]
    assert [row["batch_id"] for row in of_batch] == [books.ids[0]] * 3
    assert books.ash.get(f"batches/{books.ids[0]}/submissions?format=csv").status_code == 404


def test_an_export_holds_what_the_pages_do(books):
    for path, name, query in [
        ("batches", "batches", {}),
        ("ledger", "entries", {}),
        ("statements/2027-02", "statements", {}),
        ("usage", "usage", {"group_by": "host,account,day"}),
    ]:
        paged, table = walk(books.agency, path, name, **query), sheet(books.agency, path, **query)

        assert len(paged) == len(table) > 2
        assert lines(books.agency, path, **query) == paged
        assert table[0].keys() == paged[0].keys()
        assert not any(cell.startswith("=") for row in table for cell in row.values())


def test_the_ledger_names_each_entrys_batch_and_payer(books):
    entries = walk(books.agency, "ledger", "entries", account_id=books.oak.account.pk)
    pool = books.agency.data("ledger", kind="charge", since="2027-02-01")["entries"]

    assert [(e["kind"], e["amount"], e["balance_after"], e["batch_id"]) for e in entries] == [
        ("charge", -0.35, 48.95, books.ids[3]),
        ("refund", 0.35, 49.3, books.ids[0]),
        ("charge", -1.05, 48.95, books.ids[0]),
        ("allowance", 50, 50, None),
    ]
    assert [entry["payer_id"] for entry in pool] == [books.oak.account.pk, books.ash.account.pk]


def test_statements_agree_with_the_ledger(books):
    for month in ("2026-12", "2027-01", "2027-02", "2027-03"):
        for row in sheet(books.agency, f"statements/{month}"):
            entries = sheet(books.agency, "ledger", month=month, account_id=row["account_id"])
            moved = sum(Decimal(entry["amount"]) for entry in entries)
            assert Decimal(row["opening"]) + moved == Decimal(row["closing"])
            assert Decimal(row["added"]) - Decimal(row["spent"]) == moved

    [january] = books.oak.data("statements/2027-01")["statements"]
    [march] = books.oak.data("statements/2027-03")["statements"]
    assert (january["spent"], march["closing"]) == (1.05, books.oak.balance)


def test_usage_is_grouped_and_outlives_the_purge(books):
    set_option("retention_days", 0)
    books.clock.shift(timedelta(hours=1))
    purge()
    assert Submission.objects.count() == 1

    def spent(label, **query):
        found = walk(books.agency, "usage", "usage", **query)
        return {line[label]: (line["submitted"], line["spent"]) for line in found}

    assert spent("day") == {"2027-01-31": (4, 1.05), "2027-02-01": (3, 0.7)}
    assert spent("account_name", group_by="customer") == {
        "Agency": (1, 0.35),
        "Oak": (4, 1.05),
        "=Ash": (2, 0.35),
    }
    assert spent("host", group_by="host", host="oak.example", until="2027-01-31") == {
        "oak.example": (1, 0.35),
        "www.oak.example": (1, 0),
    }
    assert spent("host", group_by="host")["b.example"] == (3, 0.7)
    own = {"account_id": books.agency.account.pk}
    assert spent("host", group_by="host", **own) == {"b.example": (1, 0.35)}
    assert spent("account_name", group_by="account", host="b.example") == {
        "Agency": (1, 0.35),
        "Oak": (1, 0.35),
        "=Ash": (1, 0),
    }
    assert books.oak.data("usage")["totals"] == {
        "cancelled": 0,
        "submitted": 4,
        "successful": 2,
        "failed": 1,
        "pending": 1,
        "spent": 1.05,
    }


def test_usage_pages_past_idle_customers(books, monkeypatch):
    monkeypatch.setattr(paging, "PAGE_SIZE", 1)
    AccountFactory.create_batch(9, reseller=books.agency.account)
    Api(AccountFactory(name="Yew", reseller=books.agency.account)).submit(["https://yew.example/"])
    names, user = ["Agency", "Oak", "=Ash", "Yew"], signed_in(books.agency.account)

    lines = walk(books.agency, "usage", "usage", group_by="account")
    pages = [user.get("/usage?group_by=account&since=")]
    for way in ("next", "next", "next", "prev"):
        pages.append(user.get("/usage" + link(pages[-1], way)))
    pages.append(user.get("/usage?group_by=account&since=&before=999999999999999999"))

    assert [line["account_name"] for line in lines] == names
    shown = [text_of(page).partition("URL credits ")[2].split()[0] for page in pages]
    assert shown == [*names, "=Ash", "Agency"]
    assert 'rel="next"' not in pages[3].text
    assert all("Submitted 8 " in text_of(page) for page in pages)


def test_no_report_shows_another_account(books):
    for path in ("batches", "submissions/search", "ledger", "statements/2027-01", "usage"):
        for api, other in [
            (books.oak, books.agency),
            (books.oak, books.ash),
            (books.agency, books.stranger),
        ]:
            assert api.get(path, {"account_id": other.account.pk}).status_code == 404


def test_a_bad_filter_is_refused_by_name(api):
    forged = [base64.b64encode(text).decode() for text in (b"[1]", b"null", b'{"day":"x"}', b"{}")]
    for path, name, values in [
        ("batches", "status", ["done"]),
        ("batches", "name", ["\x00"]),
        ("batches", "since", ["31/01/2027", "0000-01-01"]),
        ("batches", "account_id", ["me", "9" * 30]),
        ("batches", "cursor", ["-1", "9" * 30]),
        ("batches/states", "ids", ["", "1,x", "9" * 30, ",".join("1" * 1001)]),
        ("submissions/search", "host", ["a b"]),
        ("submissions", "format", ["xlsx"]),
        ("ledger", "month", ["2027-13"]),
        ("usage", "group_by", ["week", ","]),
        ("usage", "cursor", ["é", "x", *forged]),
    ]:
        for value in values:
            assert api.get(path, {name: value}).json()["error"]["details"] == {"field": name}
    assert api.get("usage?since=2027-02-02&until=2027-02-01").status_code == 422
    assert api.get("statements/march").status_code == 422
    assert api.data("batches", since="0001-01-01", until="9999-12-31")["batches"] == []


def test_the_usage_page_shows_and_exports_the_same_report(books):
    user, query = signed_in(books.agency.account), {"group_by": "account,host", "since": ""}

    shown = text_of(user.get("/usage", query))
    table = sheet(user, "/usage", **query)

    assert "Oak oak.example 2 1 0 0 1 0.70" in shown
    for line in table:
        line["spent"] = line.pop("url_credits")  # The page's name for it.
    assert table == sheet(books.agency, "usage", **query)
    assert "Write a host like" in text_of(user.get("/usage", {"host": "a b"}))
