"""Exports add up to the ledger, and their text is text in any spreadsheet."""

import codecs
import csv
import io
from decimal import Decimal
from importlib import import_module

import pytest
from django.apps import apps
from hypothesis import given
from hypothesis import strategies as st

from core import exports
from core.db import sql
from core.options import set_option
from submissions.models import Usage
from tests.imports.support import previewed, staged_urls
from tests.support.accounts import AccountFactory, Api
from tests.support.dispatch import drain
from tests.support.pages import csv_rows, signed_in, text_of

SITE = "https://shop.example.com"


@pytest.fixture
def api(audited):
    set_option("url_price", "0.35")
    return Api(AccountFactory(sandbox=True))


def total(rows, column):
    return sum(Decimal(row[column]) for row in rows)


def ledger(api, *kinds):
    rows = csv_rows(api.get("ledger?format=csv"))
    return abs(total([row for row in rows if row["kind"] in kinds], "amount"))


@pytest.fixture
def mixed(api):
    """One URL succeeds, one fails, and two are cancelled."""
    urls = [f"{SITE}/{path}" for path in ("good", "fail")]
    api.submit(urls)
    drain()
    cancelled = api.submit([f"{SITE}/a", f"{SITE}/b"]).json()["data"]["batch_id"]
    api.post(f"batches/{cancelled}/cancel")


@pytest.mark.parametrize(
    ("path", "charged"),
    [
        ("/api/v2/submissions", "credits_used"),
        ("/api/v2/submissions/search", "credits_used"),
        ("/api/v2/batches", "credit_cost"),
        ("/submissions", "credits_used"),
        ("/batches", "credit_cost"),
    ],
)
def test_an_export_adds_up_to_the_ledger(api, mixed, path, charged):
    client = api if path.startswith("/api") else signed_in(api.account)
    rows = csv_rows(client.get(f"{path}?format=csv"))

    assert total(rows, charged) == ledger(api, "charge") == Decimal("1.40")
    assert total(rows, "refunded") == ledger(api, "refund") == Decimal("1.05")


def test_the_dashboards_batches_count_cancelled_apart_from_failed(api, mixed):
    rows = csv_rows(signed_in(api.account).get("/batches?format=csv"))

    assert [(row["failed"], row["cancelled"]) for row in rows] == [("0", "2"), ("1", "0")]


def test_usage_counts_cancelled_urls_on_the_page_and_in_its_export(api, mixed):
    browser = signed_in(api.account)
    (line,) = csv_rows(browser.get("/usage?group_by=host&format=csv"))
    totals = api.data("usage")["totals"]

    assert (line["failed"], line["cancelled"], line["url_credits"]) == ("1", "2", "0.35")
    assert "Failed 1 Refunded Cancelled 2" in text_of(browser.get("/usage"))
    assert (totals["failed"], totals["cancelled"]) == (3, 2)


def test_an_upgrade_counts_the_urls_that_were_cancelled_before_it(audited):
    agency = AccountFactory(role="reseller", sandbox=True)
    api = Api(AccountFactory(reseller=agency))
    urls = [f"{SITE}/a", f"{SITE}/b", "https://blog.example.com/"]
    api.post(f"batches/{api.submit(urls).json()['data']['batch_id']}/cancel")
    counted = Usage.objects.order_by("host").values_list("cancelled", flat=True)
    later = import_module("submissions.migrations.0012_customers_usage_by_host")
    sql.execute(later.TAKE_OUT)
    Usage.objects.update(cancelled=0)
    import_module("submissions.migrations.0005_usage_counts_cancelled").count_cancelled(apps, None)

    assert list(counted.filter(host__in=Usage.TOTALS)) == [3, 3]
    assert list(counted.exclude(host__in=Usage.TOTALS)) == [1, 2]
    for statement in later.ADD_UP:
        sql.execute(statement)
    by_host = csv_rows(signed_in(agency).get("/usage?group_by=host&format=csv"))
    assert [line["cancelled"] for line in by_host] == ["1", "2"]
    (line,) = csv_rows(signed_in(agency).get("/customers/usage?format=csv"))
    assert (line["failed"], line["cancelled"]) == ("0", "3")


def test_an_export_of_imports_adds_up_to_the_ledger(api):
    job = previewed(api.account, f"{SITE}/a\n{SITE}/b\n")
    previewed(api.account, f"{SITE}/never-confirmed\n")
    api.post(f"imports/{job.pk}/confirm", {"spread_days": 2})
    api.post(f"imports/{job.pk}/cancel")
    rows = csv_rows(api.get("imports?format=csv"))

    assert total(rows, "charged") == ledger(api, "charge") == Decimal("0.70")
    assert total(rows, "refunded") == ledger(api, "refund", "release") == Decimal("0.70")


def test_a_name_comes_out_as_text(api):
    for number, name in enumerate(["a;=1+1", "Café 春"]):
        api.submit([f"{SITE}/{number}"], name=name)
    file = api.get("batches?format=csv").getvalue()

    assert file.startswith(codecs.BOM_UTF8 + b"id,")
    assert b""","a;'=1+1",""" in file
    assert ',"Café 春",'.encode() in file


@pytest.mark.once
@given(st.lists(st.text("a;,\t\r\n \"'=+-@＝"), min_size=1, max_size=2), st.booleans())
def test_no_separator_makes_a_formula(texts, nested):
    row = {"first": texts[0], "second": {"name": texts[-1]} if nested else texts[-1]}
    text = b"".join(exports._csv(list(row), [[row]])).decode("utf-8-sig")

    for separator in ",;\t":
        for cells in csv.reader(io.StringIO(text, newline=""), delimiter=separator):
            assert not any(cell.lstrip().startswith(tuple("=+-@＝")) for cell in cells)


def test_our_importer_reads_our_export(api):
    urls = [f"{SITE}/{path}" for path in ("a;=1", "b;'-1", "red,blue", "c;v=-1", "fail")]
    api.submit(urls, name="Café 春")
    drain()
    file = api.get("submissions?format=csv").getvalue()

    assert staged_urls(previewed(AccountFactory(), file)) == urls[::-1]
