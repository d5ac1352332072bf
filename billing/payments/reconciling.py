"""The job that asks Stripe what has become of a purchase."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from billing.models import UNSETTLED, Method, Purchase, State
from billing.payments import schedule, settling, stripe_api, top_up_invoices
from billing.payments.settling import Facts
from billing.payments.stripe_api import id_of
from core.jobs.leases import Lease
from core.jobs.runner import Kind

# An inquiry, whose status starts with `warning_`, withdraws no money.
WITHDRAWN = {
    *("needs_response", "under_review", "lost"),
    *("appeal_needs_response", "appeal_under_review"),
}
REFUNDED = {"pending", "succeeded"}
OPENING_TAKES = timedelta(minutes=5)
INVOICE_TAKES = timedelta(days=1)
GIVE_UP_AFTER = timedelta(days=30)


def _reconcile(lease: Lease[Purchase]) -> None:
    purchase = lease.job
    try:
        facts = _ask(lease)
    except stripe_api.Unavailable as error:
        if isinstance(error, stripe_api.Rejected):
            stripe_api.alert(error)
            if timezone.now() > purchase.created_at + GIVE_UP_AFTER:
                lease.release(None, status=State.PAID if purchase.paid_at else State.FAILED)
                return
        lease.release(schedule.next_look(purchase))
        return
    with lease.transaction():
        purchase.refresh_from_db()
        settling.settle(purchase, facts)
        lease.release(_next_look(purchase))


def _ask(lease: Lease[Purchase]) -> Facts:
    is_top_up = lease.job.method == Method.TOP_UP
    facts = top_up_invoices.collect(lease) if is_top_up else _read_checkout(lease.job)
    if facts.status == State.PAID and facts.payment_id:
        facts.returned = _returned(facts.payment_id)
    return facts


def _read_checkout(purchase: Purchase) -> Facts:
    if not purchase.session_id:
        died = timezone.now() > purchase.created_at + OPENING_TAKES
        return Facts(State.EXPIRED if died else State.OPEN)
    with stripe_api.calling() as stripe:
        session = stripe.v1.checkout.sessions.retrieve(purchase.session_id)
        payment_id = id_of(session.payment_intent)
        if session.payment_status != "paid":
            if session.status != "complete":
                return Facts(State.EXPIRED if session.status == "expired" else State.OPEN)
            # A bank debit or a transfer takes days, and can fail.
            status = payment_id and stripe.v1.payment_intents.retrieve(payment_id).status
            failed = status in ("requires_payment_method", "canceled")
            return Facts(State.FAILED if failed else State.PROCESSING)
        facts = Facts(State.PAID, session.amount_total or 0, payment_id=payment_id)
        facts.customer_id, facts.invoice_id = id_of(session.customer), id_of(session.invoice)
        if facts.invoice_id:
            invoice = stripe.v1.invoices.retrieve(facts.invoice_id)
            facts.invoice_url = invoice.hosted_invoice_url or ""
        if purchase.saves_card and not purchase.paid_at:
            method_id = id_of(stripe.v1.payment_intents.retrieve(payment_id).payment_method)
            method = stripe.v1.payment_methods.retrieve(method_id)
            facts.card_id = method.id if method.type == "card" and method.customer else ""
    return facts


def _returned(payment_id: str) -> int:
    with stripe_api.calling() as stripe:
        refunds = stripe.v1.refunds.list({"payment_intent": payment_id, "limit": 100})
        disputes = stripe.v1.disputes.list({"payment_intent": payment_id, "limit": 100})
        refunded = sum(one.amount for one in refunds.auto_paging_iter() if one.status in REFUNDED)
        held = sum(one.amount for one in disputes.auto_paging_iter() if one.status in WITHDRAWN)
    return refunded + held


def _next_look(purchase: Purchase) -> datetime | None:
    paid_at = purchase.paid_at
    lacks_invoice = (
        paid_at and not purchase.invoice_url and timezone.now() < paid_at + INVOICE_TAKES
    )
    return schedule.next_look(purchase) if purchase.status in UNSETTLED or lacks_invoice else None


def _at_stripe() -> QuerySet[Purchase]:
    return Purchase.objects.all() if settings.STRIPE_KEY else Purchase.objects.none()


RECONCILING = Kind(schedule.PURCHASES_TASK, _at_stripe, _reconcile, threads=8, share=2)
