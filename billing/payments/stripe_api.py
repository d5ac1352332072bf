"""Calls to Stripe. Its library is slow to load, so an installation without a key never does."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from django.conf import settings

from accounts import alerts
from billing.models import Purchase
from core.db import sql
from core.errors import MalformedRequest, Refusal
from core.money import format_credits

if TYPE_CHECKING:
    from stripe import RequestOptions, StripeClient

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10
ALERT = "stripe"
TOKEN, SITE = "crawlme_purchase", "crawlme_site"  # In an object's metadata.


class Unavailable(Refusal):
    status, code = 503, "PAYMENTS_UNAVAILABLE"

    def __init__(self, cause: str = "", parameter: str = "") -> None:
        super().__init__("The payment service did not take our request. Try again later.")
        self.cause, self.parameter = cause, parameter


class Rejected(Unavailable):
    """Asking again would not help."""


class Declined(Rejected):
    """By the customer's bank."""


@contextmanager
def calling() -> Iterator["StripeClient"]:
    import stripe

    if not settings.STRIPE_KEY:
        raise Unavailable
    sql.release()
    try:
        yield _client(settings.STRIPE_KEY, settings.STRIPE_ENDPOINT)
    except stripe.CardError as error:
        raise Declined(error.user_message or "") from None
    except stripe.InvalidRequestError as error:
        raise Rejected(error.user_message or "", error.param or "") from None
    except (stripe.AuthenticationError, stripe.PermissionError) as error:
        alert(refused := Unavailable(error.user_message or ""))
        raise refused from None
    except stripe.StripeError as error:
        logger.warning("A call to Stripe failed: %r", error)
        raise Unavailable from None


@cache
def _client(key: str, endpoint: str) -> "StripeClient":
    import stripe

    stripe.enable_telemetry = False
    return stripe.StripeClient(
        key,
        base_addresses={"api": endpoint} if endpoint else {},
        max_network_retries=1,
        http_client=stripe.RequestsClient(timeout=TIMEOUT_SECONDS),
    )


def alert(error: Unavailable) -> None:
    alerts.alert(ALERT, "Stripe refuses our requests", error.cause, "/admin/billing/purchase/")


def check_signature(body: bytes, signature: str) -> None:
    if not settings.STRIPE_WEBHOOK_SECRET:
        raise MalformedRequest("CRAWLME_STRIPE_WEBHOOK_SECRET is not set.")
    import stripe

    try:
        stripe.WebhookSignature.verify_header(
            body, signature, settings.STRIPE_WEBHOOK_SECRET, stripe.Webhook.DEFAULT_TOLERANCE
        )
    except (stripe.SignatureVerificationError, ValueError, TypeError):
        raise MalformedRequest("The Stripe-Signature is missing, wrong or too old.") from None


def once(purchase: Purchase, step: str) -> "RequestOptions":
    return {"idempotency_key": f"{purchase.token}-{step}"}


def metadata(purchase: Purchase) -> dict[str, str]:
    return {TOKEN: str(purchase.token), SITE: site()}


def site() -> str:
    """Tells apart installations that share an account at Stripe."""
    return settings.PUBLIC_URL or "local"


def product_name(purchase: Purchase) -> str:
    return f"{format_credits(purchase.credits).removesuffix('.00')} credits ({purchase.pack})"


def id_of(related: object) -> str:
    """Stripe names a related object by its id, unless it was asked to expand it."""
    return str(getattr(related, "id", related) or "")
