"""Sending a buyer to Stripe's own page to pay."""

from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING

from django.db import transaction
from django.utils import timezone

from accounts import activity, alerts, ledger
from accounts.access.tenants import slow_request
from accounts.models import Account
from billing import sale
from billing.models import Buyer, CatchUp, Method, Purchase, State
from billing.payments import schedule, stripe_api
from core import options
from core.errors import IdempotencyConflict, NotFound, Refusal

if TYPE_CHECKING:
    from stripe.checkout import Session
    from stripe.params.checkout import SessionCreateParams

MAX_UNPAID_A_DAY = 20
RETURN_PATH = "/credits"


class TooManyCheckouts(Refusal):
    status, code = 429, "TOO_MANY_CHECKOUTS"


def start(
    account: Account,
    pack_name: str,
    origin: str,
    *,
    save_card: bool = False,
    key: str = "",
    actor: Account | None = None,
) -> tuple[Purchase, bool]:
    """Return the purchase, and whether it is a replay. The buyer comes back to `origin`."""
    sale.require_buyer(account)
    with slow_request(account.pk):
        purchase, replayed = _record(account, pack_name, save_card, key, actor)
        if not purchase.session_id:
            _open_session(purchase, origin + RETURN_PATH)
    return purchase, replayed


def expire_unpaid(account: Account) -> None:
    """So that nobody pays for an account that is closed."""
    unpaid = Purchase.objects.filter(account=account, status=State.OPEN, session_id__gt="")
    for session_id in list(unpaid.values_list("session_id", flat=True)):
        # Stripe refuses this for one that has been paid or has expired meanwhile.
        with suppress(stripe_api.Rejected), stripe_api.calling() as stripe:
            stripe.v1.checkout.sessions.expire(session_id)
    schedule.look_at(unpaid)


def invoice_url(purchase: Purchase) -> str:
    """Stripe's links expire, so this asks for a new one, and falls back on the last."""
    if not purchase.invoice_url:
        raise NotFound("Stripe has made no invoice for this purchase.")
    fresh = None
    with (
        suppress(stripe_api.Unavailable),
        slow_request(purchase.account_id),
        stripe_api.calling() as stripe,
    ):
        fresh = stripe.v1.invoices.retrieve(purchase.invoice_id).hosted_invoice_url
    return fresh or purchase.invoice_url


@transaction.atomic
def _record(
    account: Account, pack_name: str, save_card: bool, key: str, actor: Account | None
) -> tuple[Purchase, bool]:
    ledger.lock_payer(account.pk)
    own = Purchase.objects.filter(account=account, method=Method.CHECKOUT)
    if key and (earlier := own.filter(idempotency_key=key).first()):
        if (str(earlier.pack).lower(), earlier.saves_card) != (
            pack_name.strip().lower(),
            save_card,
        ):
            raise IdempotencyConflict(
                "This Idempotency-Key belongs to a different purchase. Use a new key.",
                purchase_id=earlier.pk,
                original_request_at=earlier.created_at,
            )
        return earlier, True
    pack, now = sale.pack_named(pack_name), timezone.now()
    if own.filter(paid_at=None, created_at__gt=now - timedelta(1)).count() >= MAX_UNPAID_A_DAY:
        raise TooManyCheckouts(
            f"{MAX_UNPAID_A_DAY} purchases of the last 24 hours are unpaid."
            " Finish one of those, or try again later."
        )
    CatchUp.objects.bulk_create([CatchUp(pk=1, read_until=now)], ignore_conflicts=True)
    purchase = Purchase.of(pack, account.pk, Method.CHECKOUT)
    purchase.saves_card, purchase.idempotency_key = save_card, key
    purchase.due_at = schedule.next_look(purchase)
    purchase.save()
    activity.record(account, f"Began purchase {purchase.pk}, of the pack {pack}", actor)
    return purchase, False


def _open_session(purchase: Purchase, return_url: str) -> None:
    row = Purchase.objects.filter(pk=purchase.pk)
    try:
        session = _create_session(purchase, return_url)
    except stripe_api.Unavailable as error:
        # Nobody has an address at which to pay it.
        row.filter(session_id="").delete()
        if isinstance(error, stripe_api.Rejected):
            stripe_api.alert(error)
        raise
    purchase.session_id, purchase.checkout_url = session.id, session.url or ""
    opened = {"session_id": purchase.session_id, "checkout_url": purchase.checkout_url}
    if not row.update(**opened, status=State.OPEN, due_at=schedule.next_look(purchase)):
        raise stripe_api.Unavailable
    alerts.clear(stripe_api.ALERT)


def _create_session(purchase: Purchase, return_url: str) -> "Session":
    known = Buyer.objects.filter(pk=purchase.account_id)
    customer_id = known.values_list("customer_id", flat=True).first() or ""
    parameters = _parameters(purchase, return_url, customer_id)
    try:
        with stripe_api.calling() as stripe:
            once = stripe_api.once(purchase, f"session-{customer_id}")
            return stripe.v1.checkout.sessions.create(parameters, once)
    except stripe_api.Rejected as error:
        if not (customer_id and error.parameter == "customer"):
            raise
    # It was deleted at Stripe, or was made with a test key.
    known.update(customer_id="", card_id="", top_up_pack=None)
    return _create_session(purchase, return_url)


def _parameters(purchase: Purchase, return_url: str, customer_id: str) -> "SessionCreateParams":
    taxed = options.current().stripe_tax
    parameters: SessionCreateParams = {
        "mode": "payment",
        "line_items": [
            {
                "quantity": 1,
                "price_data": {
                    "currency": purchase.currency,
                    "unit_amount": purchase.price,
                    "tax_behavior": "exclusive",
                    "product_data": {"name": stripe_api.product_name(purchase)},
                },
            }
        ],
        "client_reference_id": str(purchase.token),
        "metadata": stripe_api.metadata(purchase),
        "success_url": f"{return_url}?purchase={purchase.pk}",
        "cancel_url": return_url,
        "automatic_tax": {"enabled": taxed},
        "tax_id_collection": {"enabled": taxed},
        "invoice_creation": {"enabled": True},
    }
    if customer_id:
        parameters["customer"] = customer_id
        parameters["customer_update"] = {"address": "auto", "name": "auto"}
    else:
        parameters["customer_creation"] = "always"
    if purchase.saves_card:
        parameters["payment_method_options"] = {"card": {"setup_future_usage": "off_session"}}
    return parameters
