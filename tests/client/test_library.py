import json
from datetime import UTC, datetime

import pytest
from standardwebhooks import Webhook

from crawlme_client import (
    Client,
    InvalidWebhook,
    Progress,
    Refused,
    StillRunning,
    TooExpensive,
    Unconfirmed,
    transport,
    verify_webhook,
)
from tests.client.conftest import CREDITS, urls
from tests.support.stand_in import Answer
from tests.support.stores import wait_until

pytestmark = pytest.mark.once


def test_a_long_list_is_split_and_each_page_is_paid_for_once(client, relay, spent):
    entries = [*urls(70), "nonsense", " ", "HTTPS://EXAMPLE.com/p/0#top"]

    dry, result = client.submit(entries, dry_run=True), client.submit(iter(entries))

    for one in (dry, result):
        assert (one.accepted, one.duplicates, one.invalid, one.cost) == (70, 1, 1, 70)
    assert (dry.batch_ids, len(result.batch_ids), spent()) == ([], 4, 70)
    assert "skip_sent_since" in relay.calls[-1].json
    assert sorted(row["url"] for row in client.submissions(limit=30)) == sorted(urls(70))


def test_nothing_but_duplicates_is_a_result(client, spent):
    client.submit(urls(2))

    again = client.submit(urls(2))

    assert (again.accepted, again.duplicates, again.batch_ids, spent()) == (0, 2, [], 2)
    assert client.wait(again) == client.wait(client.submit([])) == Progress()


@pytest.mark.parametrize("count", [5, 50])
def test_no_part_is_sent_when_the_whole_is_over_the_maximum(client, spent, count):
    with pytest.raises(TooExpensive, match=f"would cost {count} credits"):
        client.submit(urls(count), max_cost=count - 0.001)

    assert spent() == 0
    assert client.submit(urls(count), max_cost=count).cost == count


def test_the_service_keeps_the_maximum_when_the_preview_was_too_low(client, relay, spent):
    def meddle(call):
        answer = relay.forward(call)
        if call.json.get("dry_run"):
            answer.body = answer.body.replace(b'"credit_cost":20', b'"credit_cost":10')
        return answer

    relay.meddle = meddle
    with pytest.raises(TooExpensive) as caught:
        client.submit(urls(60), max_cost=45)

    assert caught.value.sent.cost == spent() == 40


@pytest.mark.parametrize("limit", [{"dry_run": True}, {"max_cost": 1000}])
def test_a_preview_adds_the_parts_up_against_the_balance(client, spent, limit):
    with pytest.raises(Refused, match=f"costs {CREDITS + 1} credits") as caught:
        client.submit(urls(CREDITS + 1), **limit)

    assert (caught.value.code, spent()) == ("INSUFFICIENT_CREDITS", 0)


def test_lost_answers_never_pay_twice(client, relay, site, spent, tmp_path):
    (file := tmp_path / "urls.txt").write_text("\n".join(urls(3, "file")))
    site.lists("/sitemap.xml", "/a", "/b")
    relay.lose_first_answers()

    assert client.submit(urls(50)).accepted == 50
    assert client.submit_file(file).accepted == 3
    assert client.submit_sitemap(site.at("/sitemap.xml")).accepted == 2
    assert client.scrape(site.at("/a"))["content"]
    crawl = client.start_crawl(site.at("/c"), include_start=True)
    assert client.wait_for_crawl(crawl["crawl_id"])["cost"] == 1
    assert client.submit_crawl(crawl["crawl_id"]).accepted == 1

    assert spent() == 50 + 3 + 2 + 1 + 1 + 1


def test_a_crawls_submission_is_followed_while_it_waits_for_credits(client, relay, site):
    crawl_id = client.start_crawl(site.at("/c"), include_start=True)["crawl_id"]
    client.wait_for_crawl(crawl_id)

    def wait_once(call):
        relay.meddle = relay.forward
        answer = json.loads(relay.forward(call).body)
        return Answer(202, json.dumps(answer | {"waits_for_credits": True, "batch_ids": []}))

    relay.meddle = wait_once
    result = client.submit_crawl(crawl_id)

    assert (len(result.batch_ids), result.replayed) == (1, False)


@pytest.mark.parametrize("max_cost", [None, 80])
def test_a_list_that_fails_halfway_is_finished_with_its_key(client, relay, spent, max_cost):
    def meddle(call):
        answer = relay.forward(call)
        return Answer(502) if call.headers.get("Idempotency-Key", "").endswith(":2") else answer

    relay.meddle = meddle
    with pytest.raises(Unconfirmed) as caught:
        client.submit(urls(80), max_cost=max_cost)
    assert 20 <= caught.value.sent.accepted < spent()

    relay.meddle = relay.forward
    result = client.submit(
        urls(80), max_cost=max_cost, idempotency_key=caught.value.idempotency_key
    )

    assert (result.accepted, result.duplicates, spent()) == (80, 0, 80)


def test_a_list_that_took_most_of_the_balance_can_be_repeated(client, relay, spent):
    def meddle(call):  # As when the duplicate window has passed.
        if call.json.get("dry_run"):
            call.body = call.body.replace(b"/p/", b"/q/")
        return relay.forward(call)

    client.submit(urls(120), max_cost=120, idempotency_key="all")
    relay.meddle = meddle

    assert client.submit(urls(120), max_cost=120, idempotency_key="all").replayed
    assert spent() == 120


def test_a_rate_limit_is_waited_out_unless_it_is_too_long(client, relay, monkeypatch):
    body = {"error": {"code": "RATE_LIMITED", "message": "Slow down."}}
    limits, pauses = ["7"] * 8, []
    monkeypatch.setattr(transport.time, "sleep", pauses.append)
    relay.meddle = lambda call: (
        Answer(429, body, {"Retry-After": limits.pop()}) if limits else relay.forward(call)
    )

    assert (client.balance()["balance"], pauses) == (CREDITS, [7] * 8)
    limits.append("4000")
    with pytest.raises(Refused, match="Slow down"):
        client.balance()


@pytest.mark.parametrize(
    ("answer", "error", "words"),
    [
        (Answer(301, headers={"Location": "/moved"}), Refused, "redirects to /moved"),
        (Answer(404, "<h1>Not here</h1>"), Refused, "not from CrawlMe"),
        (Answer(200, "<h1>Welcome</h1>"), Unconfirmed, "did not answer as CrawlMe does"),
        (Answer(503, {"error": {"code": "MAINTENANCE", "message": "Soon."}}), Refused, "Soon"),
        (None, Unconfirmed, "closed connection"),
    ],
)
def test_an_odd_answer_is_named(client, relay, answer, error, words):
    relay.meddle = lambda call: answer

    with pytest.raises(error, match=words):
        client.submit(urls(1))


def test_waiting_ends_with_the_batch_or_at_the_timeout(client, spent):
    result = client.submit([*urls(1), *urls(1, "fail")])
    later = client.submit(urls(2, "later"), spread_days=2)

    assert client.wait(result.batch_ids[0], timeout=60) == Progress(2, 1, 1)
    assert [row["url"] for row in client.failures(result)] == urls(1, "fail")
    with pytest.raises(StillRunning):
        client.wait(later, timeout=0.01)


def test_mistakes_are_caught_before_anything_is_sent(client, relay):
    with pytest.raises(TypeError, match="maxcost"):
        client.submit(urls(1), maxcost=0)
    for mistake in ({"max_cost": float("nan")}, {"max_cost": -1}, {"idempotency_key": ""}):
        with pytest.raises(ValueError, match=r"maximum cost|idempotency key"):
            client.submit(urls(1), **mistake)
    with pytest.raises(ValueError, match="CRAWLME_URL"):
        Client("crawlme.example.com")

    assert relay.calls == []


def test_a_webhook_that_the_service_sends_is_verified(customer, site):
    site["/hook"] = Answer(204)
    endpoint = customer("POST", "webhooks", {"url": site.at("/hook")})
    customer("POST", f"webhooks/{endpoint['id']}/test")
    (call,) = wait_until(lambda: site.requests_for("/hook"))
    secret, long_ago = endpoint["secret"], datetime(2020, 1, 1, tzinfo=UTC)
    old = {
        "webhook-id": "1",
        "webhook-timestamp": str(int(long_ago.timestamp())),
        "webhook-signature": Webhook(secret).sign("1", long_ago, call.body),
    }

    assert verify_webhook(secret, call.body, call.headers) == json.loads(call.body)
    for body, headers in ((call.body + b" ", call.headers), (call.body, {}), (call.body, old)):
        with pytest.raises(InvalidWebhook):
            verify_webhook(secret, body, headers)
