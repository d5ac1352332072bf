"""A top-up is an invoice that Stripe charges to the saved card. Each step can be repeated."""

from typing import TYPE_CHECKING

from billing.models import Buyer, Purchase, State
from billing.payments import stripe_api
from billing.payments.settling import Facts
from billing.payments.stripe_api import once
from core import options
from core.jobs.leases import Lease

if TYPE_CHECKING:
    from stripe import Invoice

NOT_CHARGED = "The saved card could not be charged."


def collect(lease: Lease[Purchase]) -> Facts:
    purchase, invoice, problem = lease.job, None, ""
    if purchase.status == State.OPEN and (buyer := _willing_buyer(purchase)):
        try:
            invoice = _charge(lease, buyer)
        except stripe_api.Declined as error:
            problem = f"{NOT_CHARGED} {error.cause}".strip()
        except stripe_api.Rejected as error:
            stripe_api.alert(error)
            problem = NOT_CHARGED
    if not purchase.invoice_id:
        return Facts(State.FAILED, problem=problem)
    with stripe_api.calling() as stripe:
        invoice = invoice or stripe.v1.invoices.retrieve(purchase.invoice_id)
        if invoice.status == "open":
            # Stripe refuses this if it has been paid meanwhile, and the next look finds that.
            invoice = stripe.v1.invoices.void_invoice(invoice.id)
        if invoice.status != "paid":
            return Facts(State.FAILED, problem=problem or NOT_CHARGED * (invoice.attempt_count > 0))
        paid = stripe.v1.invoice_payments.list({"invoice": invoice.id, "status": "paid"}).data
    return Facts(
        State.PAID,
        invoice.total,
        payment_id=stripe_api.id_of(paid[0].payment.payment_intent) if paid else "",
        invoice_id=invoice.id,
        invoice_url=invoice.hosted_invoice_url or "",
        customer_id=stripe_api.id_of(invoice.customer),
    )


def _willing_buyer(purchase: Purchase) -> Buyer | None:
    """Things may have changed since the top-up was decided on."""
    return Buyer.objects.filter(
        pk=purchase.account_id,
        top_up_pack=purchase.pack_id or 0,
        account__debt=0,
        account__is_active=True,
    ).first()


def _charge(lease: Lease[Purchase], buyer: Buyer) -> "Invoice":
    purchase = lease.job
    if not purchase.invoice_id:
        purchase.invoice_id = _draft(purchase, buyer).id
    lease.renew(invoice_id=purchase.invoice_id)
    with stripe_api.calling() as stripe:
        invoice = stripe.v1.invoices.retrieve(purchase.invoice_id)
        if invoice.status == "draft":
            if not invoice.subtotal:
                stripe.v1.invoice_items.create(
                    {
                        "customer": stripe_api.id_of(invoice.customer),
                        "invoice": invoice.id,
                        "amount": purchase.price,
                        "currency": purchase.currency,
                        "tax_behavior": "exclusive",
                        "description": stripe_api.product_name(purchase),
                    },
                    once(purchase, "item"),
                )
            invoice = stripe.v1.invoices.finalize_invoice(
                invoice.id, {"auto_advance": False}, once(purchase, "finalize")
            )
        if invoice.status != "open":
            return invoice
        return stripe.v1.invoices.pay(invoice.id, {"off_session": True}, once(purchase, "pay"))


def _draft(purchase: Purchase, buyer: Buyer) -> "Invoice":
    """Stripe never advances it by itself, so a draft that we lose sight of charges nobody."""
    with stripe_api.calling() as stripe:
        return stripe.v1.invoices.create(
            {
                "customer": buyer.customer_id,
                "default_payment_method": buyer.card_id,
                "currency": purchase.currency,
                "collection_method": "charge_automatically",
                "auto_advance": False,
                "pending_invoice_items_behavior": "exclude",
                "automatic_tax": {"enabled": options.current().stripe_tax},
                "metadata": stripe_api.metadata(purchase),
            },
            once(purchase, "invoice"),
        )
