"""Reselling another installation of this service."""

import re

import requests

from core.options import set_option
from providers.connections.setup import add_provider
from submissions.models import Batch
from submissions.queue.dispatch.worker import deliver_due
from tests.support.service import crawlme
from tests.support.stand_in import Answer, StandIn
from tests.support.stores import wait_until


def test_urls_go_through_a_second_instance_and_are_paid_for_once(api, new_stores, serve, started):
    crawlme("set_option", "rate_limit_per_minute", 100_000, stores=new_stores)
    service = serve(stores=new_stores, PYTHONUNBUFFERED="1")
    key = re.search(r"uidx_\w+", service.output)[0]  # Its sandbox account's, with 1,000 credits.
    statuses = []

    def relay_but_lose_the_first_reply(call):
        headers = {name: value for name, value in call.headers.items() if name != "Host"}
        url = service.url + call.handler.path
        reply = requests.request(call.method, url, headers=headers, data=call.body, timeout=60)
        if call.method == "POST":
            statuses.append(reply.status_code)
            if len(statuses) == 1:
                return None
        rate = {name: value for name, value in reply.headers.items() if "ratelimit" in name.lower()}
        return Answer(reply.status_code, reply.content, rate)

    relay = started(StandIn(relay_but_lose_the_first_reply))
    provider = add_provider("crawlme", {"endpoint": relay.url, "api_key": key})
    set_option("poll_seconds", 0.1)
    set_option("retry_seconds", 0.1)
    urls = [f"https://bücher.example/café/{number}" for number in range(120)]
    batch = api.submit([*urls, "https://a.example/fail"]).json()["data"]["batch_id"]
    bearer = {"Authorization": f"Bearer {key}"}
    requests.post(
        f"{service.url}/api/v2/submissions", json={"urls": urls[:1]}, headers=bearer, timeout=60
    )

    wait_until(lambda: deliver_due() or len(statuses) >= 3, 120, "the duplicate to go again")
    assert statuses[:3] == [201, 200, 422]
    crawlme("set_option", "duplicate_window_seconds", 0, stores=new_stores)
    wait_until(lambda: deliver_due() or Batch.objects.get(pk=batch).completed_at, 120)

    summary = api.data(f"batches/{batch}")
    assert (summary["successful"], summary["failed"], api.balance) == (120, 1, 880)
    assert provider.adapter_class(provider.config).check().balance == 1000 - 120 - 1
