"""Fields and forms that several areas share."""

from typing import Any

from django import forms

from accounts.access.visibility import narrowed
from accounts.models import Account
from core.errors import Refusal
from core.forms import asked
from dashboard.shared.access import PageRequest
from providers import engines
from providers.routing.eligible_providers import EligibleProviders
from submissions.api.filters import PeriodFilter


class EnginesField(forms.MultipleChoiceField):
    """Cleans to a set as `providers.engines` keeps them; 0 when none is ticked."""

    def __init__(self) -> None:
        super().__init__(
            label="Search engines that must be told",
            choices=engines.CHOICES,
            required=False,
            widget=forms.CheckboxSelectMultiple,
            help_text="A URL succeeds only once each ticked one is told. With none ticked, it is"
            " promised the engines that its site usually reaches.",
        )

    def clean(self, value: Any) -> Any:
        return engines.parse(super().clean(value))


def offer_engines(form: forms.BaseForm, account_id: int) -> None:
    """Show only the engines that the account can reach, and any that are ticked already."""
    shown = engines.names(EligibleProviders(account_id).engines_offered()) + list(
        form["engines"].value() or ()
    )
    if choices := [choice for choice in engines.CHOICES if choice[0] in shown]:
        form.fields["engines"].widget.choices = choices
    else:
        form.fields["engines"].widget = forms.MultipleHiddenInput()


class ListFilter(forms.Form):
    """Lives in the address. A reseller can narrow any list to one customer."""

    since = asked(PeriodFilter.since, label="From")
    until = asked(PeriodFilter.until, label="To")
    customer = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def __init__(self, request: PageRequest) -> None:
        query = request.GET.copy()
        query["status"] = request.GET.get("status", "").upper()
        super().__init__(query)
        self.account: Account = request.account
        self.principal = request.principal
        self.is_valid()
        if "customer" in self.errors:
            raise Refusal("The customer in this address is not a number.")
        if customer_id := self.cleaned_data["customer"]:
            self.principal = narrowed(request.principal, customer_id)
            self.account = self.principal.account()

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and since > until:
            self.add_error("until", "This is before the first date.")

    def require_valid(self) -> None:
        for name, errors in self.errors.items():
            raise Refusal(f"{self[name].label}: {errors[0]}")


def search_field(label: str) -> forms.CharField:
    return forms.CharField(label=label, required=False, max_length=2048, widget=forms.SearchInput)
