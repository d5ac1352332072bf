import pytest

from accounts.models import Account
from tests.support.pages import signed_in, text_of
from tests.support.stand_in import Answer
from tests.support.webhooks import send_webhooks
from webhooks.endpoints import SUBSCRIBABLE
from webhooks.models import Endpoint, Message
from webhooks.signing import secret_of

pytestmark = pytest.mark.once


def test_an_endpoint_is_added_tested_and_resent_to(account, receiver):
    user = signed_in(account)
    page = user.post("/webhooks/new", {"url": receiver.address, "events": SUBSCRIBABLE})["Location"]
    receiver.secret = secret_of(Endpoint.objects.get(events=[]))
    receiver.next_answer = Answer(503)

    user.post(f"{page}/test")
    send_webhooks()
    assert "Retrying 503" in text_of(user.get(page))

    receiver.next_answer = Answer(200)
    user.post(f"{page}/messages/{Message.objects.get().pk}/resend")
    send_webhooks()
    shown = text_of(user.get(page))
    assert "Delivered 200" in shown
    assert receiver.secret in shown
    assert len(receiver.events("webhook.test")) == 2


def test_a_refused_address_stays_in_the_form(account, receiver):
    answer = signed_in(account).post("/webhooks/new", {"url": receiver.url, "events": SUBSCRIBABLE})

    assert "not a public address" in text_of(answer)
    assert receiver.url in answer.text


def test_the_threshold_is_saved(account):
    signed_in(account).post("/webhooks", {"threshold": "12.5"})

    assert Account.objects.get(pk=account.pk).low_balance_threshold == 12_50
