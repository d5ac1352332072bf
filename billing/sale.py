"""What is on sale, and to whom."""

import re
from typing import NamedTuple

from django.conf import settings

from accounts.models import Account
from billing import currencies
from billing.models import Pack
from core import options
from core.errors import Forbidden, Refusal
from core.money import format_credits

MAX_PACKS = 20
MAX_CREDITS = 10**9 * 100


class Ways(NamedTuple):
    """How an account can get more credits."""

    packs: list[Pack]
    link: str
    contact_email: str


def packs_on_sale() -> list[Pack]:
    """The smallest first. There are none until Stripe is set up."""
    return list(Pack.objects.filter(on_sale=True)) if settings.STRIPE_KEY else []


def is_open() -> bool:
    """Whether the operator has set up any way to buy. It asks the database nothing."""
    current = options.current()
    return bool(settings.STRIPE_KEY or current.buy_credits_url or current.contact_email)


def may_buy(account: Account) -> bool:
    return not (account.sandbox or account.reseller_id or account.closed_at)


def is_open_to(account: Account) -> bool:
    return may_buy(account) and is_open()


def require_buyer(account: Account) -> None:
    account.require_open()
    if account.reseller_id:
        raise Forbidden("This account gets its credits from its agency, so it cannot buy any.")
    if account.sandbox:
        raise Forbidden("A sandbox account has play credits, so it cannot buy any.")


def ways_for(account: Account) -> Ways:
    if not may_buy(account):
        return Ways([], "", "")
    current = options.current()
    link = current.buy_credits_url.replace("{account}", str(account.pk))
    return Ways(packs_on_sale(), link, current.contact_email)


def pack_named(name: str, field: str = "pack") -> Pack:
    packs = {pack.name.lower(): pack for pack in packs_on_sale()}
    if pack := packs.get(name.strip().lower()):
        return pack
    names = ", ".join(pack.name for pack in packs.values())
    choice = f"These are: {names}." if packs else "This service sells none."
    raise Refusal(f"No pack named {name!r} is on sale. {choice}", field=field)


def new_pack(name: str, credits: int, price: str, currency: str) -> Pack:
    """Checked, and not yet saved."""
    if not re.fullmatch(r"\w[\w .,+-]{0,49}", name := name.strip()):
        raise Refusal("A name is up to 50 letters, digits, spaces and . , + -", field="name")
    if Pack.objects.filter(name__iexact=name).exists():
        raise Refusal(
            f"There is a pack named {name!r}. Its figures are fixed, so choose another name.",
            field="name",
        )
    if not 0 < credits <= MAX_CREDITS:
        most = format_credits(MAX_CREDITS)
        raise Refusal(f"A pack holds over 0 credits, and at most {most}.", field="credits")
    require_room()
    currency = currencies.parse_currency(currency)
    amount = currencies.parse_amount(price, currency)
    return Pack(name=name, credits=credits, price=amount, currency=currency)


def require_room() -> None:
    if Pack.objects.filter(on_sale=True).count() >= MAX_PACKS:
        raise Refusal(f"At most {MAX_PACKS} packs can be on sale. Take one off sale first.")
