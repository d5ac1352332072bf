import csv
from datetime import timedelta
from decimal import Decimal

import requests
import time_machine
from django.utils import timezone

from accounts.access.keys import issue_key
from imports import feeding
from submissions.queue.dispatch.worker import deliver_due
from tests.support.stores import wait_until
from tests.support.webhooks import send_webhooks
from tests.week.conftest import SHARES


class Caller:
    def __init__(self, service, key):
        self.base, self.key = f"{service.url}/api/v2", key

    def send(self, method, path, headers=(), **options):
        headers = {"Authorization": f"Bearer {self.key}", **dict(headers)}
        response = requests.request(method, f"{self.base}/{path}", headers=headers, **options)
        assert response.ok, response.text
        return response

    def get(self, path):
        return self.send("GET", path).json()["data"]

    def post(self, path, body=None, **options):
        return self.send("POST", path, json=body, **options).json()["data"]

    def sheet(self, path, **query):
        text = self.send("GET", path, params={"format": "csv", **query}).content.decode("utf-8-sig")
        return list(csv.DictReader(text.splitlines()))

    def import_reaches(self, job, status):
        def reached():
            found = self.get(f"imports/{job['id']}")
            return found["status"] == status and found

        return wait_until(reached, 120, f"the import to be {status}")


def test_an_agencys_week(agency, engine, site, receiver, serve):
    service = serve()
    owner = Caller(service, issue_key(agency))
    hook = owner.post("webhooks", {"url": receiver.address, "include_customers": True})
    receiver.secret = hook["secret"]

    # Add a client and fund them.
    customer = owner.post("customers", {"name": "Oak & Ash"})
    path = f"customers/{customer['id']}"
    for _ in range(2):
        owner.post(f"{path}/allowance", {"amount": 1000}, headers={"Idempotency-Key": "january"})
    client = Caller(service, owner.post(f"{path}/key")["api_key"])
    site.publish(customer["indexnow_key"])

    # Import their sitemap over seven days.
    sitemap = client.post("imports/sitemap", {"url": site.sitemap, "name": "Catalogue"})
    preview = client.import_reaches(sitemap, "READY")
    assert (preview["accepted"], preview["credit_cost"]) == (12_000, 840)
    client.post(f"imports/{sitemap['id']}/confirm", {"spread_days": 7})
    client.import_reaches(sitemap, "QUEUED")

    # Upload an export.
    upload = client.post("imports?filename=coverage.zip", data=site.export)
    preview = client.import_reaches(upload, "READY")
    assert (preview["accepted"], preview["under_way"]) == (40, 10)
    client.post(f"imports/{upload['id']}/confirm")
    client.import_reaches(upload, "FINISHED")

    # Cancel a mistake and see the refund.
    tomorrow = (timezone.now() + timedelta(days=1)).isoformat()
    drafts = site.urls(30, folder="/drafts/")
    mistake = client.post("submissions", {"urls": drafts, "name": "Drafts", "start_at": tomorrow})
    assert mistake["remaining_balance"] == 155.1
    assert client.post(f"batches/{mistake['batch_id']}/cancel")["refunded"] == 2.1
    assert (client.get("balance")["balance"], owner.get("pool")["balance"]) == (157.2, 4157.2)

    # Receive webhooks that the reference library verifies.
    def heard(kind, name):
        events = [e["data"] for e in receiver.events(kind)]
        return next((data for data in events if data["name"] == name), None)

    cancelled = wait_until(lambda: heard("batch.ended", "Drafts"))
    assert (cancelled["account_id"], cancelled["status"]) == (customer["id"], "CANCELLED")
    assert wait_until(lambda: heard("import.ended", "coverage.zip"))["status"] == "FINISHED"

    # Download the month's statement. The test may have run across the end of a month.
    ledger = owner.sheet("ledger", account_id=customer["id"])
    for month in sorted({entry["created_at"][:7] for entry in ledger}):
        [statement] = owner.sheet(f"statements/{month}", account_id=customer["id"])
        moved = sum(Decimal(e["amount"]) for e in ledger if e["created_at"].startswith(month))
        assert Decimal(statement["added"]) - Decimal(statement["spent"]) == moved
        assert Decimal(statement["opening"]) + moved == Decimal(statement["closing"])
    assert statement["closing"] == ledger[0]["balance_after"] == "157.2"

    # The other six days pass in this process, whose clock can be moved.
    progress = f"imports/{sitemap['id']}"
    wait_until(lambda: client.get(progress)["progress"]["successful"] == SHARES[0])
    service.stop()
    receiver.calls.clear()
    with time_machine.travel(timezone.now()) as clock:
        for day in range(1, 7):
            assert len(engine.taken) == 40 + sum(SHARES[:day])
            clock.shift(timedelta(days=1))
            deliver_due()
        clock.shift(timedelta(minutes=10))
        feeding.ADVANCING.run_due()
        send_webhooks()
        assert heard("import.ended", "Catalogue")["progress"]["successful"] == 12_000
    assert sorted(engine.taken) == sorted(site.catalogue + site.articles)
