"""Customers, who repeat a request with its Idempotency-Key until it is answered."""

import itertools
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from random import Random

import requests

from tests.drill.world import KEYLESS_HOST, PAGES
from tests.support.concurrency import race

PATIENCE_SECONDS = 120
HOSTS = [f"shop{number}.example.com" for number in range(6)]
CAMPAIGN_ORDERS, CAMPAIGN_SECONDS = 3, 60
KEPT = {"paid": 1, "half refunded": 0.5, "won": 1, "lost": 0, "abandoned": 0}


@dataclass
class Receipts:
    """What the customers were told they had bought."""

    urls: dict = field(default_factory=dict)  # The account of each.
    batches: dict = field(default_factory=dict)  # The URLs of each.
    imports: list = field(default_factory=list)
    crawls: list = field(default_factory=list)
    purchases: dict = field(default_factory=dict)  # The share of each that stays paid.
    retries: int = 0


class Client:
    def __init__(self, world, receipts, account, name, seed):
        self.world, self.receipts, self.account = world, receipts, account
        self.random = Random(f"{seed} {name}")
        self.names = (f"{name}-{number}" for number in itertools.count())
        self.next_campaign = 0

    def submit(self):
        name = next(self.names)
        urls = self._urls(name, self.random.choice([1, 12, 37, 200]))

        def order():
            answer = self.call("POST", "/api/v2/submissions", name, json={"urls": urls})
            return answer["data"]["batch_id"]

        # An impatient client repeats a request that is still on its way.
        batch_ids = set(race(*[order] * self.random.choice([1, 1, 2])))
        assert len(batch_ids) == 1, f"Order {name} was given the batches {batch_ids}"
        self.receipts.batches[batch_ids.pop()] = urls
        time.sleep(self.random.uniform(0.1, 0.5))

    def submit_backlinks(self):
        """A wide backlog: over 2,000 new hosts at once, with a URL or two each."""
        if time.monotonic() < self.next_campaign:
            time.sleep(0.5)
            return
        self.next_campaign = time.monotonic() + CAMPAIGN_SECONDS
        for name in itertools.islice(self.names, CAMPAIGN_ORDERS):
            label = name.replace("_", "-")
            urls = self._at(name, [f"{label}-{n % 800}.example.com" for n in range(1000)])
            answer = self.call("POST", "/api/v2/submissions", name, json={"urls": urls})
            self.receipts.batches[answer["data"]["batch_id"]] = urls

    def import_file(self):
        name = next(self.names)
        urls = self._urls(name, self.random.choice([50, 2500]))
        upload = ("POST", "/api/v2/imports?filename=urls.txt", name)
        job = self.call(*upload, data="\n".join(urls))
        while "Send it again" in str(job["data"]):  # A frozen writer outlasted the upload's lease.
            job = self.call(*upload, data="\n".join(urls))
        path = f"/api/v2/imports/{job['data']['id']}"
        self._watch(path, lambda job: job["data"]["status"] not in ("UPLOADING", "READING"))
        self.call("POST", f"{path}/confirm", json={})
        self.receipts.imports.append(job["data"]["id"])
        time.sleep(2)

    def crawl(self):
        start = f"{self.world.site.origin()}/crawl/0"
        body = {"url": start, "max_items": 10 * PAGES, "max_pages": 10 * PAGES}
        crawl_id = self.call("POST", "/v1/crawls", next(self.names), json=body)["crawl_id"]
        self.receipts.crawls.append(crawl_id)
        self._watch(f"/v1/crawls/{crawl_id}", lambda crawl: crawl["status"] != "running")
        time.sleep(0.5)

    def buy(self):
        """Each of Stripe's events is lost, or comes once, or comes three times at once."""
        stripe, told = self.world.stripe, len(self.world.stripe.events)
        purchase = self.call(
            "POST", "/api/v2/purchases", next(self.names), json={"pack": "starter"}
        )
        # Only so many checkouts a day may go unpaid.
        may_abandon = len(self.receipts.purchases) < 10
        ending = self.random.choice([one for one in KEPT if may_abandon or one != "abandoned"])
        if ending == "abandoned":
            stripe.expire(purchase["data"]["checkout_url"])
        else:
            payment = stripe.pay(purchase["data"]["checkout_url"])
        self.receipts.purchases[purchase["data"]["id"]] = KEPT[ending]
        told = self._pass_on_events(told)
        if ending == "half refunded":
            stripe.refund(payment, stripe.objects[payment]["amount"] // 2)
        elif ending in ("won", "lost"):
            dispute = stripe.dispute(payment)
            told = self._pass_on_events(told)
            stripe.end(dispute, ending)
        self._pass_on_events(told)

    def _pass_on_events(self, start):
        stripe = self.world.stripe

        def send(event):
            body, headers = stripe.signed(event)
            with suppress(requests.RequestException):
                url = f"{self.world.web.url}/billing/stripe"
                answer = requests.post(url, body, headers=headers, timeout=15)
                assert answer.status_code in (200, 500, 503), answer.text

        for event in stripe.events[start:]:
            if copies := self.random.choice([0, 1, 3]):
                race(*[partial(send, event)] * copies)
        time.sleep(1)
        return len(stripe.events)

    def call(self, method, path, key=None, **body):
        headers = {"Authorization": f"Bearer {self.world.keys[self.account]}"}
        headers |= {"Idempotency-Key": key} if key else {}
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with suppress(requests.RequestException):
                url = self.world.web.url + path
                response = requests.request(method, url, headers=headers, timeout=15, **body)
                if response.ok:
                    return response.json()
                assert response.status_code in (429, 500, 503), f"{path}: {response.text}"
            self.receipts.retries += 1
            time.sleep(0.3)
        raise AssertionError(f"{method} {path} was never answered")

    def _urls(self, name, count):
        return self._at(name, self.random.choices([*HOSTS, KEYLESS_HOST], k=count))

    def _at(self, name, hosts):
        urls = [f"{self.world.site.origin(host)}/{name}/{n}" for n, host in enumerate(hosts)]
        self.receipts.urls |= dict.fromkeys(urls, self.account.pk)
        return urls

    def _watch(self, path, is_done):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not is_done(self.call("GET", path)):
            assert time.monotonic() < deadline, f"{path} never ended"
            time.sleep(0.3)
