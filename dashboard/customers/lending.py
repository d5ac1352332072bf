"""A reseller's pages for lending its credentials."""

import re
from collections import defaultdict

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import path

from accounts.access.principals import Scope
from accounts.access.visibility import find, visible
from accounts.models import Account
from dashboard.customers.forms import HostFilter, LendForm, LoanFilter
from dashboard.shared import paging
from dashboard.shared.access import (
    PageRequest,
    action,
    back,
    form_page,
    page,
    refusals_to,
)
from providers.connections import credentials
from providers.connections.lending import copies, coverage, loans
from providers.models import Credential

LISTED = 500  # A form holds at most 1,000 fields.


@page(Scope.READ, reseller=True)
def listing(request: PageRequest) -> HttpResponse:
    agency, form = request.account, LoanFilter(request.GET)
    found = loans.of_agency(agency.pk).filter(host__contains=form.text)
    if form.is_valid():
        found = found.filter(account__name__icontains=form.cleaned_data["name"])
        found = found.filter(**{"overlaps": True} if form.cleaned_data["overlaps"] else {})
    context = {
        "form": form,
        "rows": paging.paginate(request, found, LISTED),
        "credentials": visible(request.principal, credentials.with_details()),
        "overlaps": loans.count_overlaps(agency.pk),
        "copies": copies.confined_in(agency.pk).count(),
    }
    return render(request, "dashboard/customers/lending.html", context)


@form_page(Scope.MANAGE, reseller=True)
def lend(request: PageRequest, lent_id: int) -> HttpResponse:
    credential = find(request.principal, credentials.with_details(), pk=lent_id)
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


@action(Scope.MANAGE, reseller=True)
def take_back(request: PageRequest) -> HttpResponse:
    ids = [int(text) for text in request.POST.getlist("ids") if re.fullmatch("[0-9]{1,18}", text)]
    if count := len(loans.take_back(request.account.pk, ids, request.actor)):
        messages.success(request, f"{count:,} site{pluralize(count, ' is,s are')} taken back.")
    else:
        messages.info(request, "None of those is lent any more.")
    return back(request)


@action(Scope.MANAGE, reseller=True)
def replace_copies(request: PageRequest, lent_id: int) -> HttpResponse:
    credential = find(request.principal, credentials.with_details(), pk=lent_id)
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
