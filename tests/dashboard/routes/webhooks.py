from django.utils import timezone

from tests.dashboard.walk import HOSTILE, OWNER, PRIVATE, SIGNED_IN, Route
from webhooks.endpoints import create_endpoint, send_test
from webhooks.models import MessageStatus

FORM = {"url": "http://hooks.example.com/in", "events": "batch.ended"}
ROUTES = [
    Route("webhooks", SIGNED_IN),
    Route("webhooks", SIGNED_IN, post={"threshold": "5"}),
    Route("webhook-add", SIGNED_IN),
    Route("webhook-add", SIGNED_IN, post=FORM),
    Route("webhook", OWNER),
    Route("webhook", OWNER, query="status=delivered"),
    Route("webhook-edit", OWNER),
    Route("webhook-edit", OWNER, post=FORM),
    Route("webhook-message", OWNER),
    *(
        Route(f"webhook-{name}", OWNER, post={})
        for name in ("test", "enable", "disable", "rotate", "delete", "resend")
    ),
]


def furnish(account):
    endpoint = create_endpoint(account, f"http://hooks.example.com/{PRIVATE}", description=HOSTILE)
    message = send_test(endpoint)
    endpoint.messages.update(status=MessageStatus.FAILED, due_at=None)
    for status in (None, 500):
        message.attempts.create(
            started_at=timezone.now(), milliseconds=84, http_status=status, detail=HOSTILE
        )
    return {"endpoint_id": endpoint.pk, "message_id": message.pk}
