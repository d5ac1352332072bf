"""Money is an integer of its currency's smallest unit, as Stripe counts it."""

import re
from decimal import Decimal

from core.errors import Refusal

MAX_AMOUNT = 99_999_999  # Eight digits, which Stripe takes in every currency.

_WHOLE = "bif clp djf gnf jpy kmf krw mga pyg rwf vnd vuv xaf xof xpf"
_THOUSANDTHS = "bhd jod kwd omr tnd"
_PLACES = dict.fromkeys(_WHOLE.split(), 0) | dict.fromkeys(_THOUSANDTHS.split(), 3)


def places(currency: str) -> int:
    return _PLACES.get(currency, 2)


def parse_currency(text: str) -> str:
    if not re.fullmatch("[a-zA-Z]{3}", code := text.strip()):
        raise Refusal("Write a currency as its three letters, such as usd.", field="currency")
    if code.lower() == "ugx":
        # Stripe's documentation counts it both ways, and a wrong guess costs a hundred times more.
        raise Refusal("UGX is not supported. Choose another currency.", field="currency")
    return code.lower()


def parse_amount(text: str, currency: str, field: str = "price") -> int:
    if not re.fullmatch(r"[0-9]{1,12}(\.[0-9]{1,12})?", text := text.strip()):
        raise Refusal(f"{text[:30]!r} is not an amount of money. Write it like 19.00.", field=field)
    amount = Decimal(text).scaleb(places(currency))
    if amount != int(amount):
        raise Refusal(f"{text} has more decimals than {currency.upper()} has.", field=field)
    if not 0 < amount <= MAX_AMOUNT:
        most = in_words(MAX_AMOUNT, currency)
        raise Refusal(f"The amount must be above zero, and at most {most}.", field=field)
    return int(amount)


def as_decimal(amount: int, currency: str) -> Decimal:
    return Decimal(amount).scaleb(-places(currency))


def in_words(amount: int, currency: str) -> str:
    """Such as "19.00 USD"."""
    return f"{as_decimal(amount, currency):,} {currency.upper()}"
