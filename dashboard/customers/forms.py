import re
import secrets

from django import forms

from accounts import resellers
from accounts.api.customers import NewCustomer, NewGrant
from accounts.fronts import logos
from accounts.models import Account
from core import urls
from core.forms import RefusesStale, asked
from dashboard.shared.access import PageRequest
from dashboard.shared.forms import search_field
from providers.connections.lending import loans
from providers.connections.lending.loans import Wish

_AFTER_HOST = re.compile(r"\s*[,;\s]\s*")


class CustomerFilter(forms.Form):
    name = search_field("Name")


class MonthFilter(CustomerFilter):
    order = forms.ChoiceField(
        label="Sort by",
        required=False,
        choices={
            "": "Name",
            "spent": "Most spent",
            "submitted": "Most URLs",
            "failed": "Most failed",
        },
    )


class CustomerForm(forms.Form):
    name = asked(NewCustomer.name, help_text="The customer signs in with it.")
    email = asked(NewCustomer.email, label="Email (optional)")
    allowance = asked(
        NewCustomer.allowance,
        label="Opening allowance",
        help_text="How many credits it may spend. Your pool pays only as it spends them.",
    )
    api_access = asked(NewCustomer.api_access, label="Allow API access")


class CorrectionForm(RefusesStale):
    name = asked(
        NewCustomer.name, help_text="Someone who has signed in already keeps their name for that."
    )
    email = asked(
        NewCustomer.email,
        label="Email (optional)",
        help_text="If its owner has confirmed an address, password links still go there.",
    )


class AllowanceForm(forms.Form):
    amount = asked(NewGrant.amount, label="Credits")
    note = asked(
        NewGrant.note,
        label="Note (optional)",
        help_text="The customer sees it among its transactions.",
    )
    key = forms.SlugField(
        max_length=64, widget=forms.HiddenInput, initial=lambda: secrets.token_hex(16)
    )


class BrandForm(RefusesStale):
    name = forms.CharField(max_length=150, label="Name")
    logo = forms.FileField(
        required=False,
        widget=forms.FileInput({"accept": ",".join(logos.SIGNATURES)}),
        help_text=f"PNG, JPEG, WebP or SVG, up to {logos.MAX_BYTES // 1024} KB."
        " A square mark works best.",
    )
    remove_logo = forms.BooleanField(required=False, label="Remove the logo")


class HostNameForm(forms.Form):
    name = forms.CharField(
        label="Host name",
        max_length=300,
        widget=forms.TextInput({"placeholder": "app.example.com", "inputmode": "url"}),
        help_text="A name that you control and use for nothing else. Next you prove that in DNS.",
    )


class HostFilter(forms.Form):
    host = search_field("Host")

    @property
    def text(self) -> str:
        return str(self.cleaned_data["host"].lower()) if self.is_valid() else ""


class LoanFilter(HostFilter):
    name = search_field("Customer")
    overlaps = forms.BooleanField(label="Only overlaps", required=False)


class LendForm(forms.Form):
    """The table's ticked hosts come with it, as `hosts`."""

    customer = forms.ModelChoiceField(
        Account.objects.none(),
        label="Lend the ticked sites to",
        required=False,
        empty_label="Choose a customer",
    )
    pasted = forms.CharField(
        label="More sites (optional)",
        required=False,
        max_length=loans.AT_ONCE * 500,
        widget=forms.Textarea(
            {"rows": 5, "placeholder": "shop.example.com, Oak & Ash", "spellcheck": "false"}
        ),
        help_text="One a line, such as a subdomain of a listed domain. Follow a host with a"
        " customer's name to lend it to that one: two columns of a spreadsheet paste as they are.",
    )
    replace = forms.BooleanField(
        label="Take a site from any other customer that has it", required=False
    )

    def __init__(self, request: PageRequest) -> None:
        super().__init__(request.POST or None, initial={"customer": request.GET.get("customer")})
        self.ticked = request.POST.getlist("hosts")
        self.customers = resellers.customers_of(request.account.pk).order_by("name")
        self.fields["customer"].queryset = self.customers  # type: ignore[attr-defined]

    def clean(self) -> None:
        if self.errors:
            return
        chosen = self.cleaned_data["customer"]
        names = dict(self.customers.values_list("name", "pk"))
        ids = {name.casefold(): pk for name, pk in names.items()} | names
        self.wishes = []
        for line in filter(None, map(urls.trim, self._lines())):
            host, name = (part.strip('"') for part in [*_AFTER_HOST.split(line, 1), ""][:2])
            customer_id = (
                ids.get(name) or ids.get(name.casefold()) if name else chosen and chosen.pk
            )
            if not customer_id and name:
                raise forms.ValidationError({"pasted": f"You have no customer “{name[:150]}”."})
            if not customer_id:
                raise forms.ValidationError({"customer": f"Choose who gets {host[:100]}."})
            self.wishes.append(Wish(host, customer_id))

    def _lines(self) -> list[str]:
        return [*self.ticked, *self.cleaned_data["pasted"].splitlines()]
