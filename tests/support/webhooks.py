from standardwebhooks import Webhook

from tests.support.stand_in import Answer, StandIn
from webhooks.sending import SENDING


class Receiver(StandIn):
    """Gives `next_answer`, and checks what it got with the reference library."""

    next_answer = Answer(204)

    def answer(self, call):
        return self.next_answer

    @property
    def address(self):
        return f"{self.origin('hooks.example.com')}/in"

    def subscribe(self, api, **settings):
        response = api.post("webhooks", {"url": self.address, **settings})
        assert response.status_code == 201, response.content
        self.secret = response.json()["data"]["secret"]
        return f"webhooks/{response.json()['data']['id']}"

    def events(self, kind=None):
        verified = [Webhook(self.secret).verify(call.body, call.headers) for call in self.calls]
        return [event for event in verified if kind in (None, event["type"])]


def send_webhooks():
    SENDING.run_due()
