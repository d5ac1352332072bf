import csv
from datetime import timedelta
from decimal import Decimal
from itertools import accumulate

import pytest
import time_machine
from django.utils import timezone

from accounts.models import Account
from submissions.queue.dispatch.worker import deliver_due
from tests.support.stores import wait_until
from tests.week.conftest import SHARES

pytestmark = pytest.mark.browser


def download(tab):
    with tab.page.expect_download() as started:
        tab.follow("Export CSV")
    return list(csv.DictReader(started.value.path().read_text("utf-8-sig").splitlines()))


def test_an_agencys_week(agency, engine, site, receiver, serve, browse):
    tab = browse(serve(), agency)
    page = tab.page
    page.set_default_timeout(90_000)

    page.goto("/webhooks")
    tab.inspect("week-webhooks-empty")
    tab.follow("Add an endpoint")
    tab.fill("URL", receiver.address)
    page.get_by_label("Send my customers' events too").check()
    tab.press("Add")
    page.get_by_text("Show the secret").click()
    receiver.secret, log = page.get_by_text("whsec_").inner_text(), page.url

    # Add a client and fund them.
    tab.follow("Customers")
    tab.follow("Add a customer")
    tab.fill("Name", "Oak & Ash")
    tab.press("Add the customer")
    tab.fill("Credits", "1000")
    tab.press("Grant")
    tab.sees("The allowance is 1,000 credits.")
    site.publish(Account.objects.get(name="Oak & Ash").indexnow_key)
    tab.press("Work as this customer")

    # Import their sitemap over seven days.
    tab.follow("Imports")
    tab.follow("Import a sitemap")
    tab.fill("Address", site.sitemap)
    tab.press("Read and preview")
    tab.fill("Days to spread it over", "7")
    tab.press("Submit for 840 credits")
    page.get_by_role("progressbar", name="1,715 of 12,000 finished").wait_for()
    tab.sees("12 in all")
    catalogue = page.url

    # Upload an export.
    tab.follow("Imports")
    tab.follow("Upload a file")
    export = {"name": "coverage.zip", "mimeType": "application/zip", "buffer": site.export}
    page.get_by_label("File").set_input_files(export)
    tab.press("Upload and preview")
    tab.press("Submit for 2.80 credits")
    page.get_by_role("progressbar", name="40 of 40 finished").wait_for()

    # Cancel a mistake and see the refund.
    tab.follow("Submit URLs")
    tab.fill("URLs", "\n".join(site.urls(30, folder="/drafts/")))
    page.get_by_text("Name, pace, engines and other options").click()
    tab.fill("Batch name", "Drafts")
    tab.fill("Spread over days", "3")
    tab.fill("Start on", str(timezone.now().date() + timedelta(days=2)))
    tab.press("Check and see the cost")
    tab.inspect("week-preview")
    tab.press("Submit 30 URLs")
    tab.sees("Your balance is 155.10.")
    tab.inspect("week-batch")
    tab.press("Cancel what is waiting")
    tab.sees("30 URLs are cancelled. Credits refunded: 2.10.")
    tab.sees("157.20 credits")

    # Download the statement.
    tab.follow("Transactions")
    ledger = download(tab)
    tab.follow("Monthly statements")
    tab.sees("What each month came to.")
    months = download(tab)
    for month in months:
        within = [entry for entry in ledger if entry["created_at"].startswith(month["month"])]
        moved = sum(Decimal(entry["amount"]) for entry in within)
        assert Decimal(month["added"]) - Decimal(month["spent"]) == moved
    assert months[0]["closing"] == ledger[0]["balance_after"] == "157.2"

    # Receive a webhook that the reference library verifies.
    def cancellation():
        return [e["data"] for e in receiver.events("batch.ended") if e["data"]["name"] == "Drafts"]

    assert [data["refunded"] for data in wait_until(cancellation)] == [2.1]
    tab.press("Switch back")
    page.wait_for_load_state()
    page.goto(log)
    tab.press("Send a test")
    page.get_by_role("row", name="webhook.test Delivered 204").wait_for()
    tab.inspect("week-log")
    assert len(receiver.events("webhook.test")) == 1
    assert sorted(engine.taken) == sorted(site.catalogue[:1715] + site.articles)

    # The other six days pass in this process, whose clock can be moved. The pages are served on.
    with time_machine.travel(timezone.now()) as clock:
        page.goto(catalogue)
        for done in list(accumulate(SHARES))[1:]:
            clock.shift(timedelta(days=1))
            deliver_due()
            page.reload()
            page.get_by_role("progressbar", name=f"{done:,} of 12,000 finished").wait_for()
    page.get_by_text("Finished", exact=True).wait_for()
    tab.inspect("week-import")
    assert sorted(engine.taken) == sorted(site.catalogue + site.articles)

    def ending():
        return [e["data"] for e in receiver.events("import.ended") if e["data"]["spread_days"] == 7]

    assert [data["progress"]["successful"] for data in wait_until(ending)] == [12_000]
