# ruff: noqa: F811 - fixtures are imported, and then asked for
from datetime import timedelta

import pytest

from accounts.models import Account
from core import periods
from tests.providers.conftest import clock, offer, point_at, start  # noqa: F401
from tests.support.accounts import Api
from tests.support.pages import press, signed_in, text_of
from tests.support.providers.google import GoogleApis
from tests.support.providers.paid import SpeedyIndexService
from tests.support.shop import INDEXED, NOT_INDEXED, Days, Shop


@pytest.mark.once
def test_from_a_new_client_to_its_report(agency, clock, offer, point_at, start):
    clock.move_to(periods.end("month") + timedelta(hours=12))  # So that the week is in one month.
    shop, google = start(Shop(products=8)), point_at(GoogleApis("sc-domain:example.com"))
    offer(SpeedyIndexService())
    shop.items["/products/0"].head = '<meta name="robots" content="noindex">'
    google.index = {shop.at(path): INDEXED for path in shop.items if shop.is_indexable(path)}
    google.index[missing := shop.at("/products/1")] = NOT_INDEXED
    owner, days = Api(agency), Days(clock, shop)
    customer = owner.post("customers", {"name": "Oak & Ash", "allowance": 100}).json()["data"]
    key = owner.post("credentials", {"kind": "google", "secret": google.secret}).json()["data"]
    client = Api(Account.objects.get(pk=customer["id"]))
    client.post("sites", {"url": shop.at("")})  # A loan would add it without the stand-in's port.
    wish = {"host": shop.at(""), "customer_id": customer["id"]}
    assert owner.post("loans", {"credential_id": key["id"], "sites": [wish]}).status_code < 300
    browser = signed_in(client.account)

    site = f"sites/{client.data('sites')['sites'][0]['id']}"
    press(browser, browser.get(f"/{site}"), "Monitor this site")
    assert days.updates(2) == []
    shown = text_of(browser.get(f"/{site}"))
    assert "8 of the 9 indexable pages" in shown
    assert "Marked noindex" in shown
    pages = client.data(f"{site}/pages", status="not_indexed", indexable="true")["pages"]
    assert [page["url"] for page in pages] == [missing]

    client.patch(f"{site}/autopilot", {"budget": 20}, content_type="application/json")
    assert days.updates(1) == ["/products/1"]
    google.index[missing] = INDEXED
    days.run(3)
    assert "9 of the 9 indexable pages" in text_of(browser.get(f"/{site}"))

    press(browser, browser.get(f"/{site}/reports"), "Make the report")
    days.work()
    report = client.account.sites.get().reports.get()
    shown = text_of(browser.get(f"/{site}/reports/{report.pk}"))
    assert "Of the 1 page sent, we found 1 indexed afterwards" in shown
    assert "Credits spent 0.07" in shown
    assert "Made by Northlight SEO" in shown
