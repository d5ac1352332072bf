from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from accounts.admin.operations import OPERATIONS, Operation
from billing import currencies, prices, sale
from billing.models import Method, Pack, Purchase
from billing.payments import schedule
from core import options
from core.admin_tools import ExplainsKeeping, Found, Kept, LargeTableAdmin, Query, as_id, in_credits
from core.errors import Refusal
from core.forms import CreditsField
from core.money import as_decimal, format_credits


class SetPrices(Operation):
    title = "Set prices"
    explanation = (
        "In credits. An empty field follows the account's reseller, or else the option. A URL"
        " costs what its dearest engine does, and url_price only where that has no price."
    )

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        own = self.account.prices or {}
        for name in prices.NAMES:
            usual = getattr(options.current(), name)
            self.fields[name] = forms.CharField(
                required=False,
                max_length=30,
                initial=as_decimal(own[name]) if name in own else "",
                help_text="" if usual is None else f"The option is {format_credits(usual)}.",
            )

    def apply(self) -> None:
        texts = {name: self.cleaned_data[name] for name in prices.NAMES}
        if not prices.set_prices(self.account, texts, self.actor):
            raise Refusal("No price was changed.")


OPERATIONS["prices"] = SetPrices


@admin.display(description="price")
def _price(row: Pack | Purchase) -> str:
    return row.price_in_words


class NewPackForm(forms.ModelForm[Pack]):
    credits = CreditsField()
    price = forms.CharField(max_length=30, help_text="Before tax, such as 19.00.")
    currency = forms.CharField(max_length=3, help_text="Such as usd.")

    def clean(self) -> dict[str, Any]:
        if not self.errors:
            try:
                pack = sale.new_pack(**self.cleaned_data)
            except Refusal as refusal:
                self.add_error(refusal.details.get("field"), refusal.message)
            else:
                self.cleaned_data |= {"price": pack.price, "currency": pack.currency}
        return self.cleaned_data


class PackForm(forms.ModelForm[Pack]):
    def clean_on_sale(self) -> bool:
        try:
            if self.cleaned_data["on_sale"] and not self.instance.on_sale:
                sale.require_room()
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None
        return bool(self.cleaned_data["on_sale"])


@admin.register(Pack)
class PackAdmin(ExplainsKeeping[Pack]):
    list_display = ("name", "size", _price, "on_sale")
    size = in_credits("credits")

    def get_fields(self, request: HttpRequest, obj: Pack | None = None) -> Any:
        return self.list_display if obj else ["name", "credits", "price", "currency"]

    def get_readonly_fields(self, request: HttpRequest, obj: Pack | None = None) -> Any:
        return self.list_display[:-1] if obj else []

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> Any:
        if obj:
            kwargs["fields"] = ["on_sale"]
        form = PackForm if obj else NewPackForm
        return super().get_form(request, obj, change, **kwargs | {"form": form})

    def why_kept(self, row: Pack) -> Kept | None:
        return (
            Kept("Purchases name it. Take it off sale instead.") if row.purchases.exists() else None
        )


@admin.register(Purchase)
class PurchaseAdmin(LargeTableAdmin[Purchase]):
    list_display = ("id", "created_at", "account", "pack", "size", _price, "status", "method")
    more_fields = (
        *("paid_at", "paid", "reversed", "credits_taken_back"),
        *("session_id", "payment_id", "invoice_id", "due_at"),
    )
    list_filter = ["status", "method"]
    list_select_related = ["account", "pack"]
    search_help_text = "Its id, an account's name, or the id of Stripe's payment (pi_…)."
    actions = ["ask_stripe"]

    size = in_credits("credits")
    credits_taken_back = in_credits("taken_back", "credits taken back")

    @admin.display(description="paid, with tax")
    def paid(self, row: Purchase) -> str:
        return currencies.in_words(row.total, row.currency)

    @admin.display(description="refunded or disputed")
    def reversed(self, row: Purchase) -> str:
        return currencies.in_words(row.returned, row.currency)

    def find(self, query: Query) -> Found:
        if not query.term or as_id(query.term):
            return super().find(query)
        lookup = "payment_id" if query.term.startswith("pi_") else "account__name__iexact"
        return self.page(query.rows.filter(**{lookup: query.term}), query.before)

    @admin.action(description="Ask Stripe about these now")
    def ask_stripe(self, request: HttpRequest, chosen: QuerySet[Purchase]) -> None:
        count = schedule.look_at(chosen.exclude(method=Method.OTHER))
        messages.success(request, f"A worker is asking Stripe about {count:,}.")
