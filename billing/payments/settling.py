"""Brings the books in line with what is known of a payment. Doing so twice changes nothing.

The caller is in a transaction, and has the purchase to itself.
"""

from dataclasses import dataclass, replace

from django.conf import settings
from django.utils import timezone

from accounts import activity, alerts, ledger, lifecycle
from accounts.models import Account, EntryKind
from billing import sale
from billing.models import Buyer, Purchase, State
from billing.payments import schedule
from core import options
from core.money import format_credits

REVERSED = "A payment was refunded or disputed."
TEST_MODE = "stripe test mode"


@dataclass
class Facts:
    status: State
    total: int = 0
    returned: int = 0
    payment_id: str = ""
    invoice_id: str = ""
    invoice_url: str = ""
    customer_id: str = ""
    card_id: str = ""
    problem: str = ""  # Why a top-up failed, for its owner.


def settle(purchase: Purchase, facts: Facts) -> None:
    if facts.status != State.PAID:
        if not purchase.paid_at:
            if facts.problem and purchase.status != facts.status:
                ledger.lock_payer(purchase.account_id)
                stop_top_ups(purchase.account_id, facts.problem)
            purchase.status = facts.status
            purchase.save(update_fields=["status"])
        return
    payer = ledger.lock_payer(purchase.account_id)
    purchase.total, purchase.payment_id = facts.total, facts.payment_id
    if Account.objects.filter(pk=payer.id, closed_at__isnull=False).exists():
        facts = replace(facts, invoice_url="", customer_id="", card_id="")  # They name the payer.
    purchase.invoice_id, purchase.invoice_url = facts.invoice_id, facts.invoice_url
    if not purchase.paid_at:
        credit(payer, purchase, f"{purchase}, of the pack {purchase.pack}")
        _warn_of_test_mode(purchase)
        schedule.attend_to(payer.id, **_how_to_pay_again(payer.id, facts))
    _take_back_share(payer, purchase, min(facts.returned, facts.total))
    purchase.save()


def credit(
    payer: ledger.Payer, purchase: Purchase, note: str, actor: Account | None = None
) -> None:
    purchase.status, purchase.paid_at, purchase.net = State.PAID, timezone.now(), purchase.price
    purchase.save()
    ledger.add_paid(payer, purchase.credits, EntryKind.PURCHASE, note)
    added = f"Added {format_credits(purchase.credits)} credits for purchase {purchase.pk}"
    account = Account.objects.get(pk=purchase.account_id)
    activity.record(account, added, actor)
    if not sale.may_buy(account):
        alerts.alert(
            f"stripe {purchase.token}",
            "A payment came for an account that can no longer buy",
            f"{purchase} was paid after account {account.pk} was closed, or became a sandbox or a"
            f" reseller's customer. Refund {purchase.payment_id} at Stripe.",
            f"/admin/billing/purchase/{purchase.pk}/change/",
        )
    elif _earns_api_access(account):
        lifecycle.set_api_access(account, True, actor)


def _warn_of_test_mode(purchase: Purchase) -> None:
    """One alert for all such payments, so that strangers cannot flood the admins with mail."""
    if not settings.STRIPE_KEY.startswith(("sk_test_", "rk_test_")):
        alerts.clear(TEST_MODE)
    elif settings.PUBLIC_URL:
        alerts.alert(
            TEST_MODE,
            "A test payment bought real credits",
            f"{purchase} gave account {purchase.account_id} {format_credits(purchase.credits)}"
            " credits, and no money was paid. While CRAWLME_STRIPE_KEY is a test key, anyone with"
            " an account can pay with a test card. Refund test payments at Stripe, which takes"
            " their credits back, and then set the live key.",
            "/admin/billing/purchase/",
        )


def _earns_api_access(account: Account) -> bool:
    """Only with the first payment, so that a later one does not undo the operator's decision."""
    if account.api_access or not options.current().api_access_after_purchase:
        return False
    return account.purchases.filter(status=State.PAID).count() == 1


def stop_top_ups(account_id: int, reason: str) -> None:
    """The caller holds the account's lock. The owner is told, whenever the last mail went."""
    if Buyer.objects.filter(pk=account_id, top_up_pack__isnull=False).exists():
        stopped = {"top_up_pack": None, "stopped_because": reason}
        schedule.attend_to(account_id, **stopped, mail_owed=True, mailed_at=None)


def _how_to_pay_again(account_id: int, facts: Facts) -> dict[str, str]:
    """A saved card belongs to one of Stripe's customers, so the two change together."""
    if facts.card_id:
        return {"customer_id": facts.customer_id, "card_id": facts.card_id}
    known = Buyer.objects.filter(pk=account_id).exclude(customer_id="").exists()
    return {} if known else {"customer_id": facts.customer_id}


def _take_back_share(payer: ledger.Payer, purchase: Purchase, returned: int) -> None:
    """Worked out from the sum each time, so that rounding never adds up."""
    total = purchase.total or 1
    change = purchase.credits * returned // total - purchase.taken_back
    purchase.returned, purchase.taken_back = returned, purchase.taken_back + change
    purchase.net = purchase.price - purchase.price * returned // total
    if change > 0:
        ledger.take_back(payer, change, str(purchase))
        if payer.debt or payer.balance < payer.low_balance_threshold:
            # Or the card would be charged again for what has just gone back to it.
            stop_top_ups(payer.id, REVERSED)
    elif change < 0:
        ledger.add_paid(payer, -change, EntryKind.REINSTATED, str(purchase))
