"""What closing an account asks of billing."""

from contextlib import suppress

from accounts.models import Account
from billing.models import UNSETTLED, Buyer, Purchase, State
from billing.payments import schedule, stripe_api, top_ups


def stop_payments(account: Account) -> bool:
    """End top-ups and unpaid checkouts, outside any transaction. Say whether all are settled.

    If not, a worker is finding out, or money is on its way: ask again later.
    """
    top_ups.remove_card(account, None)
    unsettled = Purchase.objects.filter(account=account, status__in=UNSETTLED)
    for purchase in unsettled.filter(status=State.OPEN).exclude(session_id=""):
        # Stripe refuses if it has been paid, or has expired by itself.
        with suppress(stripe_api.Rejected):
            with stripe_api.calling() as stripe:
                stripe.v1.checkout.sessions.expire(purchase.session_id)
            unsettled.filter(pk=purchase.pk).update(status=State.EXPIRED)
    return not schedule.look_at(unsettled)


def forget(account: Account) -> None:
    """The amounts stay, and Stripe's ids for them, since a dispute can still come."""
    Buyer.objects.filter(pk=account.pk).delete()
    Purchase.objects.filter(account=account).update(checkout_url="", invoice_url="")
