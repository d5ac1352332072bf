"""The ledger, charges, keys and the log of changes. None can be edited."""

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html

from accounts.access import keys
from accounts.admin.lists import OwnedTableAdmin
from accounts.admin.operations import operator
from accounts.models import Activity, ApiKey, Charge, LedgerEntry
from core.admin_tools import LargeTableAdmin, ReadOnly, ask, in_credits, link_to, list_url
from core.errors import Refusal


@admin.register(LedgerEntry)
class LedgerEntryAdmin(OwnedTableAdmin[LedgerEntry]):
    list_display = ["id", "created_at", "owner", "kind", "change", "balance", "paid_for", "note"]
    list_filter = ["kind"]
    text_field = "note"
    search_help_text = "An account's name, an entry's id, or text in the note."

    change = in_credits("amount")
    balance = in_credits("balance_after")

    @admin.display(description="charge")
    def paid_for(self, entry: LedgerEntry) -> str:
        return link_to(Charge(pk=entry.charge_id) if entry.charge_id else None, entry.charge_id)


@admin.register(Charge)
class ChargeAdmin(LargeTableAdmin[Charge]):
    list_display = ["id", "created_at", "payer", "purpose", "paid", "returned", "is_open"]
    more_fields = ["pool", "price", "unused", "batch_list"]
    list_filter = ["purpose", "is_open"]
    list_select_related = ["payer"]
    search_help_text = "A charge's id."

    paid = in_credits("amount")
    returned = in_credits("refunded")
    price = in_credits("unit_price")
    unused = in_credits("released")

    @admin.display(description="paid for")
    def batch_list(self, charge: Charge) -> str:
        address = list_url("submissions_batch", q=f"charge:{charge.pk}")
        return format_html('<a href="{}">Its batches</a>', address)


@admin.register(Activity)
class ActivityAdmin(OwnedTableAdmin[Activity]):
    list_display = ["created_at", "who", "owner", "description"]
    list_select_related = ["account", "actor", "user"]
    text_field = "description"
    search_help_text = "Who changed money or access. Search for an account's name, or for text."

    def who(self, activity: Activity) -> str:
        return (
            link_to(activity.user or activity.actor, activity.who)
            if activity.actor
            else activity.who
        )


class RevokeForm(forms.Form):
    action = forms.CharField(initial="revoke", widget=forms.HiddenInput)
    _selected_action = forms.Field(widget=forms.MultipleHiddenInput)

    def __init__(self, chosen: list[ApiKey]) -> None:
        super().__init__(initial={"_selected_action": [key.pk for key in chosen]})
        for key in chosen:
            version = forms.CharField(initial=keys.version(key), widget=forms.HiddenInput)
            self.fields[f"version-{key.pk}"] = version


@admin.register(ApiKey)
class ApiKeyAdmin(ReadOnly, admin.ModelAdmin[ApiKey]):
    list_display = ["__str__", "owner", "created_at", "last_used_at"]
    fields = ["owner", "hint", "created_at", "last_used_at"]
    list_select_related = ["account"]
    search_fields = ["account__name", "hint"]
    actions = ["revoke"]

    @admin.display(description="account")
    def owner(self, key: ApiKey) -> str:
        return link_to(key.account)

    @admin.action(description="Revoke the selected keys")
    def revoke(self, request: HttpRequest, chosen: QuerySet[ApiKey]) -> HttpResponse | None:
        """A row stands for whichever key its account has now, so this shows them and asks."""
        if "confirmed" not in request.POST:
            shown = [
                f"{key} of {key.account}, made {key.created_at:%Y-%m-%d %H:%M}" for key in chosen
            ]
            return ask(self, request, "Revoke these keys", RevokeForm(list(chosen)), *shown)
        for key in chosen:
            try:
                seen = request.POST.get(f"version-{key.pk}", "")
                keys.revoke_seen_key(key.account, seen, operator(request))
                messages.success(request, f"{key} is revoked, and fails from the next request on.")
            except Refusal as refusal:
                messages.error(request, f"{key.account}: {refusal.message}")
        return None
