"""An owner's standing order to buy a pack whenever the balance is low."""

from contextlib import suppress
from typing import NamedTuple

from django.db import transaction
from django.db.models import Sum
from django.utils import timezone

from accounts import activity, ledger
from accounts.access.tenants import slow_request
from accounts.models import Account
from billing import currencies, sale
from billing.models import Buyer, Method, Purchase, State
from billing.payments import schedule, settling, stripe_api
from core import periods
from core.errors import Refusal
from core.jobs import tasks
from core.money import format_credits


class Terms(NamedTuple):
    pack: str
    monthly_limit: str
    below: int


def terms(buyer: Buyer, account: Account) -> Terms | None:
    """As `switch_on` takes them."""
    if not (pack := buyer.top_up_pack):
        return None
    limit = currencies.as_decimal(buyer.monthly_limit, pack.currency)
    return Terms(pack.name, str(limit), account.low_balance_threshold)


def buyer_of(account_id: int) -> Buyer:
    stored = Buyer.objects.select_related("top_up_pack").filter(pk=account_id).first()
    return stored or Buyer(account_id=account_id)


@transaction.atomic
def switch_on(
    account: Account, pack_name: str, monthly_limit: str, below: int | None, actor: Account | None
) -> None:
    """`below` is the account's low-balance threshold. None keeps it."""
    sale.require_buyer(account)
    pack = sale.pack_named(pack_name)
    limit = currencies.parse_amount(monthly_limit, pack.currency, "monthly_limit")
    if limit < pack.price:
        raise Refusal(
            f"The limit must cover at least one pack, at {pack.price_in_words}.",
            field="monthly_limit",
        )
    payer = ledger.lock_payer(account.pk)
    if not buyer_of(account.pk).card_id:
        raise Refusal("No card is saved. Buy a pack by card first, and choose to save the card.")
    account.low_balance_threshold = payer.low_balance_threshold if below is None else below
    if account.low_balance_threshold <= 0:
        raise Refusal("A balance never falls below zero, so choose more.", field="below")
    account.save(update_fields=["low_balance_threshold"])
    schedule.attend_to(account.pk, top_up_pack=pack, monthly_limit=limit, stopped_because="")
    activity.record(
        account,
        f"Set top-ups of {pack} below {format_credits(account.low_balance_threshold)} credits,"
        f" up to {currencies.in_words(limit, pack.currency)} a month",
        actor,
    )


@transaction.atomic
def switch_off(account: Account, actor: Account | None) -> None:
    ledger.lock_payer(account.pk)
    if Buyer.objects.filter(pk=account.pk).exclude(top_up_pack=None).update(top_up_pack=None):
        activity.record(account, "Switched top-ups off", actor)


def remove_card(account: Account, actor: Account | None) -> None:
    switch_off(account, actor)
    if card_id := buyer_of(account.pk).card_id:
        # A card that Stripe no longer has is as good as removed.
        with (
            suppress(stripe_api.Rejected),
            slow_request(account.pk),
            stripe_api.calling() as stripe,
        ):
            stripe.v1.payment_methods.detach(card_id)
        cleared = {"card_id": "", "top_up_pack": None, "stopped_because": ""}
        Buyer.objects.filter(pk=account.pk, card_id=card_id).update(**cleared)
        activity.record(account, "Removed the saved card", actor)


def spent_this_month(buyer: Buyer) -> int:
    """By the calendar in UTC, before tax. One that is still being paid counts."""
    start = periods.start("month")
    made = Purchase.objects.filter(account=buyer.pk, method=Method.TOP_UP, created_at__gte=start)
    counted = made.exclude(status=State.FAILED).filter(
        currency=buyer.top_up_pack.currency if buyer.top_up_pack else ""
    )
    return int(counted.aggregate(spent=Sum("price", default=0))["spent"])


def obstacle(buyer: Buyer, debt: int) -> str:
    """Why top-ups that are switched on are not being made, if they are not."""
    if not (pack := buyer.top_up_pack):
        return ""
    if debt:
        return "Top-ups wait until the debt is paid."
    if spent_this_month(buyer) + pack.price > buyer.monthly_limit:
        return "Another top-up would pass this month's limit."
    return ""


def start_if_due(buyer: Buyer, payer: ledger.Payer) -> bool:
    """Under the account's lock. Say whether a top-up is under way."""
    if not (pack := buyer.top_up_pack) or payer.balance >= payer.low_balance_threshold:
        return False
    if Purchase.objects.filter(account=payer.id, method=Method.TOP_UP, status=State.OPEN).exists():
        return True
    if pack not in sale.packs_on_sale():
        settling.stop_top_ups(payer.id, f"The pack {pack} is no longer on sale.")
        return False
    if not payer.is_active or obstacle(buyer, payer.debt):
        return False
    purchase = Purchase.of(pack, payer.id, Method.TOP_UP)
    purchase.due_at = timezone.now()
    purchase.save()
    tasks.wake(schedule.PURCHASES_TASK)
    return True
