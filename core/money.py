"""Credits are integers of hundredths everywhere but at the edges, which convert here."""

import re
from decimal import Decimal, InvalidOperation

from core.errors import Refusal

# Fifteen digits: every amount up to this survives a client that reads JSON numbers as doubles.
MAX_AMOUNT = 10**15 - 1
# As our own pages write amounts. No amount has three decimals, so these commas cannot mean a point.
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?")


def parse_credits(value: str | float | Decimal) -> int:
    """Hundredths from an amount such as `12.5` or `1,000`."""
    text = str(value).strip()
    try:
        amount = Decimal(text.replace(",", "") if _GROUPED.fullmatch(text) else text)
    except InvalidOperation:
        amount = Decimal("NaN")
    if not amount.is_finite():
        raise Refusal(f"{value!r} is not an amount of credits. Write it like 1250 or 12.50.")
    if amount.copy_abs() > as_decimal(MAX_AMOUNT):
        raise Refusal(f"An amount can be at most {format_credits(MAX_AMOUNT)} credits.")
    if amount != round(amount, 2):
        raise Refusal(f"{value} has more than two decimals.")
    return int(amount * 100)


def read_credits(given: object, *, signed: bool = False) -> int:
    """Hundredths from a field of a request or a form."""
    if not isinstance(given, int | float | str):
        raise Refusal("It must be a number.")
    if (amount := parse_credits(given)) < 0 and not signed:
        raise Refusal("It cannot be negative.")
    return amount


def as_decimal(hundredths: int) -> Decimal:
    return Decimal(hundredths).scaleb(-2)


def as_number(hundredths: int) -> float:
    """For JSON only."""
    return hundredths / 100


def format_credits(hundredths: int) -> str:
    return f"{as_decimal(hundredths):,}"
