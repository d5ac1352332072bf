"""A reseller's pages for lending its credentials."""

import re
from collections import defaultdict

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import path

from accounts import resellers
from accounts.models import Account
from core import urls
from dashboard import paging
from dashboard.access import PageRequest, action, back, form_page, page, refusals_to, reseller_of
from dashboard.forms import search_field
from providers import credentials
from providers.lending import copies, coverage, loans
from providers.lending.loans import Wish
from providers.models import Credential

LISTED = 500  # A form holds at most 1,000 fields.
_AFTER_HOST = re.compile(r"\s*[,;\s]\s*")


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


@page
def listing(request: PageRequest) -> HttpResponse:
    agency, form = reseller_of(request), LoanFilter(request.GET)
    found = loans.of_agency(agency.pk).filter(host__contains=form.text)
    if form.is_valid():
        found = found.filter(account__name__icontains=form.cleaned_data["name"])
        found = found.filter(**{"overlaps": True} if form.cleaned_data["overlaps"] else {})
    context = {
        "form": form,
        "rows": paging.paginate(request, found, LISTED),
        "credentials": credentials.of(agency.pk),
        "overlaps": loans.count_overlaps(agency.pk),
        "copies": copies.confined_in(agency.pk).count(),
    }
    return render(request, "dashboard/customers/lending.html", context)


@form_page
def lend(request: PageRequest, lent_id: int) -> HttpResponse:
    credential = credentials.owned(reseller_of(request).pk, lent_id)
    form, search = LendForm(request), HostFilter(request.GET)
    if form.is_valid():
        with refusals_to(form):
            replace = form.cleaned_data["replace"]
            count = len(loans.lend(credential, form.wishes, request.actor, replace=replace))
            messages.success(request, f"{count:,} site{pluralize(count, ' is,s are')} lent.")
            return redirect("lend", credential.pk)
    rows = [row for row in _hosts(credential) if search.text in row[0]]
    context = {"credential": credential, "form": form, "search": search, "rows": rows[:LISTED]}
    context |= {"found": len(rows), "copies": copies.of(credential).count()}
    return render(request, "dashboard/customers/lend.html", context)


def _hosts(credential: Credential) -> list[tuple[str, bool, list[Account]]]:
    """Each host, whether its subdomains are covered too, and who has it. The free come first."""
    borrowers: dict[str, set[Account]] = defaultdict(set)
    lent = loans.of_agency(credential.account_id)
    for loan in lent.filter(credential__provider_id=credential.provider_id):
        borrowers[loan.host].add(loan.account)
    sites = coverage.shown(credential)
    domains = {site.host for site in sites if site.with_subdomains}
    hosts = {site.host for site in sites} | coverage.of_hosts(credential, borrowers).keys()
    return [
        (host, host in domains, sorted(borrowers[host], key=str))
        for host in sorted(hosts, key=lambda host: (bool(borrowers[host]), host))
    ]


@action
def take_back(request: PageRequest) -> HttpResponse:
    ids = [int(text) for text in request.POST.getlist("ids") if re.fullmatch("[0-9]{1,18}", text)]
    if count := len(loans.take_back(reseller_of(request).pk, ids, request.actor)):
        messages.success(request, f"{count:,} site{pluralize(count, ' is,s are')} taken back.")
    else:
        messages.info(request, "None of those is lent any more.")
    return back(request)


@action
def replace_copies(request: PageRequest, lent_id: int) -> HttpResponse:
    credential = credentials.owned(reseller_of(request).pk, lent_id)
    loans.replace_copies(credential, request.actor)
    messages.success(request, "No customer holds a copy of this key now. Each keeps its sites.")
    return redirect("lend", credential.pk)


ONE = "customers/lending/<id:lent_id>"
urlpatterns = [
    path("customers/lending", listing, name="lending"),
    path("customers/lending/take-back", take_back, name="lending-take-back"),
    path(ONE, lend, name="lend"),
    path(f"{ONE}/replace-copies", replace_copies, name="lending-replace-copies"),
]
