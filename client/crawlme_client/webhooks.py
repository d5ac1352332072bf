"""Checks that a webhook call came from CrawlMe."""

from collections.abc import Mapping

from crawlme_client.errors import InvalidWebhook
from crawlme_client.results import Event


def verify_webhook(secret: str, body: bytes | str, headers: Mapping[str, str]) -> Event:
    """Return the event, or raise `InvalidWebhook`. `body` must be exactly as it arrived."""
    from standardwebhooks.webhooks import Webhook, WebhookVerificationError

    verifier = Webhook(secret)
    try:
        event: Event = verifier.verify(body, dict(headers))
    except (WebhookVerificationError, ValueError) as error:
        raise InvalidWebhook(f"The call is forged, damaged or too old: {error}") from None
    return event
