import threading
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
import time_machine
from django.utils import timezone
from standardwebhooks import Webhook, WebhookVerificationError

from accounts.models import Account
from core.encryption import encrypt
from tests.support.accounts import AccountFactory, Api
from tests.support.concurrency import race
from tests.support.pages import signed_in
from tests.support.stand_in import Answer
from tests.support.stores import wait_until
from tests.support.webhooks import Receiver, send_webhooks
from webhooks import sending
from webhooks.events import EventType, emit
from webhooks.models import Endpoint, Message
from webhooks.purge import purge
from webhooks.sending import SENDING
from webhooks.signing import signed_headers


def log(api, hook):
    return api.data(f"{hook}/messages")["messages"]


@pytest.mark.once
def test_the_signature_matches_the_standards_vector():
    endpoint = Endpoint(encrypted_secret=encrypt("whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"))
    moment = datetime.fromtimestamp(1700000000, UTC)

    headers = signed_headers(endpoint, Message(webhook_id="msg_1", body="{}"), moment)

    assert headers["webhook-signature"] == "v1,DjijpYnPcWcWSiPdvC93sCoKwGNWcH97A32JApk39OU="


def test_an_event_arrives_signed_and_is_logged(api, receiver):
    hook = receiver.subscribe(api)
    emit(api.account.pk, EventType.BATCH_ENDED, [{"name": "Frühling"}])

    send_webhooks()
    send_webhooks()

    [event], [message] = receiver.events(), log(api, hook)
    assert event["data"] == {"account_id": api.account.pk, "name": "Frühling"}
    assert (message["status"], message["payload"]) == ("DELIVERED", event)
    assert [attempt["http_status"] for attempt in message["attempts"]] == [204]


def test_a_failing_receiver_is_retried_for_three_days_then_disabled_and_its_owner_told(
    api, receiver, settings, mailoutbox
):
    settings.MAIL_ENABLED = True
    Account.objects.update(email="owner@example.com")
    hook = receiver.subscribe(api)
    receiver.next_answer = Answer(500, b"down\x00\xff")
    message_id = api.post(f"{hook}/test").json()["data"]["id"]

    times = []
    while due_at := Message.objects.get().due_at:
        times.append(due_at)
        with time_machine.travel(due_at + timedelta(milliseconds=1)):
            send_webhooks()
            send_webhooks()

    assert len(times) == len(receiver.calls) == 10
    assert timedelta(days=3) < times[-1] - times[0] < timedelta(days=3.5)
    for (earlier, later), gap in zip(pairwise(times), sending.GAPS, strict=True):
        assert (later - earlier).total_seconds() >= gap
    assert log(api, hook)[0]["status"] == "FAILED"
    assert log(api, hook)[0]["attempts"][0]["detail"] == "down\ufffd"
    assert api.data(hook)["failing_since"]
    assert not api.data(hook)["enabled"]
    [mail] = mailoutbox
    assert mail.to == ["owner@example.com"]
    assert "hooks.example.com was disabled, because every call" in mail.body
    assert "failed for three days" in signed_in(api.account).get(f"/{hook}").text

    receiver.next_answer = Answer(200)
    api.patch(hook, {"enabled": True}, "application/json")
    assert api.post(f"{hook}/messages/{message_id}/resend").status_code == 202
    send_webhooks()

    assert log(api, hook)[0]["status"] == "DELIVERED"
    assert len({call.headers["webhook-id"] for call in receiver.calls}) == 1
    assert api.data(hook)["failing_since"] is None


def test_an_endpoint_that_refuses_one_message_and_takes_others_stays_enabled(api, receiver):
    hook = receiver.subscribe(api)
    receiver.answer = lambda call: Answer(500 if call.json["data"].get("refused") else 200)
    emit(api.account.pk, EventType.BATCH_ENDED, [{"refused": True}])

    while due_at := Message.objects.earliest("pk").due_at:
        with time_machine.travel(due_at + timedelta(milliseconds=1)):
            emit(api.account.pk, EventType.BATCH_ENDED, [{}])
            send_webhooks()

    assert api.data(hook)["enabled"]


@pytest.mark.parametrize(
    ("answer", "wait"),
    [
        (Answer(429, headers={"Retry-After": "600"}), 600),
        (Answer(503, headers={"Retry-After": "9" * 30}), 86400),
        (Answer(503, headers={"Retry-After": "Fri, 31 Dec 9999 23:59:59 GMT"}), 86400),
        (Answer(503, headers={"Retry-After": "soon"}), 5),
        (Answer(307, headers={"Location": "/elsewhere"}), 5),
        (None, 5),
    ],
)
def test_any_other_answer_is_retried_later(api, receiver, answer, wait):
    api.post(f"{receiver.subscribe(api)}/test")
    receiver.next_answer = answer

    send_webhooks()

    waited = Message.objects.get().due_at - Endpoint.objects.get().last_attempt_at
    assert wait <= waited.total_seconds() <= wait * 1.1
    assert len(receiver.calls) == 1


def test_410_disables_the_endpoint_and_enabling_it_sends_what_waited(api, receiver):
    hook = receiver.subscribe(api)
    receiver.next_answer = Answer(410)
    emit(api.account.pk, EventType.BATCH_ENDED, [{}, {}])

    send_webhooks()
    emit(api.account.pk, EventType.BATCH_ENDED, [{}])
    assert (len(receiver.calls), api.data(hook)["enabled"]) == (1, False)
    assert api.post(f"{hook}/test").status_code == 422

    receiver.next_answer = Answer(200)
    api.patch(hook, {"enabled": True}, "application/json")
    send_webhooks()
    assert sorted(message["status"] for message in log(api, hook)) == ["DELIVERED", "FAILED"]


def test_after_a_rotation_both_secrets_verify_for_a_day(api, receiver):
    hook = receiver.subscribe(api)
    new = api.post(f"{hook}/rotate-secret").json()["data"]["secret"]

    api.post(f"{hook}/test")
    send_webhooks()
    assert new != receiver.secret
    assert receiver.events() == [Webhook(new).verify(*sent(receiver))]

    with time_machine.travel(timezone.now() + timedelta(hours=25)):
        emit(api.account.pk, EventType.BATCH_ENDED, [{}])
        send_webhooks()
        Webhook(new).verify(*sent(receiver))
        with pytest.raises(WebhookVerificationError):
            Webhook(receiver.secret).verify(*sent(receiver))


def sent(receiver):
    return receiver.calls[-1].body, receiver.calls[-1].headers


def test_a_slow_receiver_holds_up_no_other(api, receiver):
    release, other = threading.Event(), Api(AccountFactory())
    with Receiver(lambda call: release.wait(60) and Answer(200)) as slow:
        slow.subscribe(api)
        receiver.subscribe(other)
        emit(api.account.pk, EventType.BATCH_ENDED, [{}] * 12)
        try:
            SENDING.turns.start()
            wait_until(lambda: len(slow.calls) == sending.CALLS_PER_ENDPOINT, 30, "the slow calls")
            emit(other.account.pk, EventType.BATCH_ENDED, [{}] * 3)
            SENDING.turns.start()

            wait_until(lambda: len(receiver.events()) == 3, 30, "the other calls")
            assert len(slow.calls) == sending.CALLS_PER_ENDPOINT
        finally:
            release.set()
            wait_until(lambda: not Message.objects.exclude(due_at=None).exists(), 30, "the rest")
            SENDING.turns.finish()


def test_racing_workers_send_each_message_once(api, receiver):
    receiver.subscribe(api)
    emit(api.account.pk, EventType.BATCH_ENDED, [{"n": n} for n in range(4)])

    race(*[send_webhooks] * 6)
    send_webhooks()

    assert sorted(event["data"]["n"] for event in receiver.events()) == [0, 1, 2, 3]


def test_a_message_whose_worker_died_is_sent_when_the_lease_ends(api, receiver):
    api.post(f"{receiver.subscribe(api)}/test")
    SENDING.claim()

    send_webhooks()
    assert receiver.calls == []
    with time_machine.travel(timezone.now() + timedelta(seconds=sending.LEASE_SECONDS)):
        send_webhooks()
        assert len(receiver.events()) == 1


def test_a_private_address_is_refused_when_it_is_added_and_when_it_is_called(api, receiver):
    refused = api.post("webhooks", {"url": receiver.url})
    hook = receiver.subscribe(api)
    Endpoint.objects.update(url=receiver.url)  # As if its name had since moved to this address.

    api.post(f"{hook}/test")
    send_webhooks()

    assert "not a public address" in refused.json()["error"]["message"]
    assert "not a public address" in log(api, hook)[0]["attempts"][0]["detail"]
    assert receiver.calls == []


def test_the_purge_forgets_old_messages_and_deleted_endpoints(api, receiver):
    kept, deleted = receiver.subscribe(api), receiver.subscribe(api)
    emit(api.account.pk, EventType.BATCH_ENDED, [{}])
    api.delete(deleted)
    send_webhooks()
    assert len(receiver.calls) == 1

    with time_machine.travel(timezone.now() + timedelta(days=31)):
        emit(api.account.pk, EventType.CRAWL_ENDED, [{}])
        purge()

    assert [message["event"] for message in log(api, kept)] == ["crawl.ended"]
    assert Endpoint.objects.count() == Message.objects.count() == 1
