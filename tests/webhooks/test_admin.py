import pytest
from django.test import Client

from accounts.people import members
from tests.support.accounts import AccountFactory
from tests.support.webhooks import send_webhooks
from webhooks.models import Endpoint, Message

pytestmark = pytest.mark.once


def test_the_operator_tests_resends_and_disables_but_sees_no_secret(api, receiver):
    hook, operator = receiver.subscribe(api), Client()
    operator.force_login(members.first_owner(AccountFactory(role="admin")))
    endpoint = Endpoint.objects.get()

    def act(model, action, row):
        form = {"action": action, "_selected_action": row.pk}
        assert operator.post(f"/admin/webhooks/{model}/", form, follow=True).status_code == 200
        send_webhooks()

    act("endpoint", "send_test", endpoint)
    act("message", "resend", message := Message.objects.get())
    act("endpoint", "disable", endpoint)
    act("message", "resend", message)

    assert (len(receiver.events("webhook.test")), api.data(hook)["enabled"]) == (2, False)
    for path, expected in [
        (f"endpoint/{endpoint.pk}/change/", receiver.address),
        (f"message/?endpoint={endpoint.pk}", f"message/{message.pk}/change/"),
        (f"message/?q={message.webhook_id}", f"message/{message.pk}/change/"),
        (f"message/{message.pk}/change/", ">204<"),
    ]:
        shown = operator.get(f"/admin/webhooks/{path}").text
        assert expected in shown
        assert receiver.secret not in shown
        assert endpoint.encrypted_secret not in shown
