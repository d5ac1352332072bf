"""Credits that were paid for some other way, and which the operator's own program adds."""

import hashlib

import orjson
from django.db import IntegrityError, transaction

from accounts import ledger
from accounts.models import Account
from billing import currencies, sale
from billing.models import Method, Purchase
from billing.payments import settling
from core import options
from core.errors import IdempotencyConflict, NotFound, Refusal
from core.money import MAX_AMOUNT, format_credits


def add_credits(
    account_id: int,
    amount: int,
    key: str,
    actor: Account | None,
    *,
    note: str = "",
    price: str = "",
    currency: str = "",
) -> tuple[Purchase, bool]:
    """Unless this key already has. Return the purchase, and whether it is a replay."""
    if not 0 < amount <= sale.MAX_CREDITS:
        most = format_credits(sale.MAX_CREDITS)
        raise Refusal(f"The amount must be above zero, and at most {most}.", field="amount")
    if not (account := Account.objects.filter(pk=account_id).first()):
        raise NotFound("There is no such account.")
    code = currencies.parse_currency(currency or options.current().currency)
    paid = currencies.parse_amount(price, code) if price else 0
    request = orjson.dumps([account_id, amount, note, paid, currency.lower()])
    purchase = Purchase(
        account=account,
        method=Method.OTHER,
        credits=amount,
        price=paid,
        total=paid,
        currency=code,
        idempotency_key=key,
        fingerprint=hashlib.sha256(request).hexdigest(),
    )
    keyed = Purchase.objects.filter(method=Method.OTHER, idempotency_key=key)
    if not keyed.exists():
        try:
            _add(purchase, note, actor)
        except IntegrityError:
            if not keyed.exists():
                raise
        else:
            return purchase, False
    if (earlier := keyed.get()).fingerprint != purchase.fingerprint:
        raise IdempotencyConflict(
            "This Idempotency-Key was used for another account, amount, price or note.",
            purchase_id=earlier.pk,
            original_request_at=earlier.created_at,
        )
    return earlier, True


@transaction.atomic
def _add(purchase: Purchase, note: str, actor: Account | None) -> None:
    payer = ledger.lock_payer(purchase.account_id)
    purchase.account.refresh_from_db()
    sale.require_buyer(purchase.account)
    if payer.balance + purchase.credits > MAX_AMOUNT:
        raise Refusal(f"A balance can be at most {format_credits(MAX_AMOUNT)}.", field="amount")
    purchase.save()
    settling.credit(payer, purchase, note or str(purchase), actor)
