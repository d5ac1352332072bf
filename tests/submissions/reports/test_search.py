import csv
import io
import itertools
import json
from datetime import UTC, date, datetime

import pytest
import time_machine

from accounts.access.principals import Principal
from accounts.access.visibility import narrowed
from core import exports
from core.errors import Refusal
from submissions.intake import submit
from submissions.models import Status, Submission
from submissions.ordering.orders import Order
from submissions.reports import search
from submissions.reports.rows import download
from submissions.reports.search import Search
from tests.support.accounts import AccountFactory
from tests.support.dispatch import drain

ORIGINS = ["https://a.test", "http://www.a.test:8080", "https://a.test.example", "https://b.test"]


@pytest.fixture
def reseller(audited):
    """With rows of its own, a customer's and a stranger's, on three days."""
    reseller = AccountFactory(role="reseller", sandbox=True)
    accounts = [reseller, AccountFactory(reseller=reseller), AccountFactory(sandbox=True)]
    for day, hour in ((1, 23), (2, 0), (3, 12)):
        with time_machine.travel(datetime(2027, 3, day, hour, tzinfo=UTC)):
            drain()
            for account in accounts:
                paths = ["/Café", "/fail", "/100%_off"]
                urls = [f"{origin}{path}?{day}" for origin in ORIGINS[day - 1 :] for path in paths]
                submit(account.pk, Order(urls))
    return reseller


def walk(wanted, size):
    rows = search.find(wanted, None, None, size)
    while rows and (more := search.find(wanted, rows[-1].id, None, size)):
        rows += more
    return [row.id for row in rows]


def test_every_combination_of_filters_finds_what_a_scan_does(reseller, monkeypatch):
    monkeypatch.setattr(search, "SMALL_GAP", 0)
    monkeypatch.setattr(search, "FIRST_WINDOW", 4)
    visible = [
        r for r in Submission.objects.order_by("-id") if reseller.pk in (r.account_id, r.pool_id)
    ]
    days = [(None, None), (date(2027, 3, 2), None), (date(2027, 3, 1), date(2027, 3, 2))]
    texts = {"": "", "café": "Caf%C3%A9", "_": "_", "HTTPS://B.test": "https://b.test"}

    for status, (since, until), host, text in itertools.product(
        [None, Status.FAILED], days, ["", "a.test"], texts
    ):
        wanted = Search(Principal.of(reseller), status, since, until, host, text)
        expected = [
            row.pk
            for row in visible
            if status in (None, row.status)
            and (since or date.min) <= row.submitted_at.date() <= (until or date.max)
            and (not host or row.url.startswith(("https://a.test/", "http://www.a.test:")))
            and texts[text] in row.url
        ]
        assert walk(wanted, 7) == expected, wanted
        assert [row.id for chunk in search.chunks(wanted, 7) for row in chunk] == expected
        assert [row.id for row in search.find(wanted, None, 0, 7)] == expected[::-1][:7]


def test_a_search_keeps_to_a_batch_or_to_the_account_itself(reseller):
    batch = reseller.batches.earliest("pk")

    assert (
        walk(Search(Principal.of(reseller), within=batch.row_ids), 5) == list(batch.row_ids)[::-1]
    )
    assert len(walk(Search(Principal.of(reseller), Status.FAILED, within=batch.row_ids), 5)) == 4
    assert len(walk(Search(narrowed(Principal.of(reseller), reseller.pk)), 50)) == 27


def test_an_export_holds_each_row_once_though_statuses_change_under_it(reseller, monkeypatch):
    monkeypatch.setattr(exports, "CHUNK_ROWS", 5)
    pieces = iter(download(Search(Principal.of(reseller)), "csv"))
    start = next(pieces) + next(pieces)
    with time_machine.travel(datetime(2027, 3, 3, 13, tzinfo=UTC)):
        drain()

    rows = list(csv.DictReader(io.StringIO((start + b"".join(pieces)).decode("utf-8-sig"))))

    assert [int(row["id"]) for row in rows] == walk(Search(Principal.of(reseller)), 100)
    assert {bool(row["reason"]) for row in rows if row["status"] == "FAILED"} == {True}
    lines = download(Search(Principal.of(reseller)), "ndjson").getvalue().splitlines()
    assert [json.loads(line)["url"] for line in lines] == [row["url"] for row in rows]


@pytest.mark.once
def test_a_host_is_read_as_people_type_it():
    typed = [" Bücher.example ", "https://bücher.example/a", "xn--bcher-kva.example:8080/"]
    assert set(map(search.parse_host, typed)) == {"xn--bcher-kva.example"}
    with pytest.raises(Refusal, match="Write a host"):
        search.parse_host("two words")
