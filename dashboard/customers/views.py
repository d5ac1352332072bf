"""The reseller's console."""

import hashlib
from copy import copy
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone

from accounts import resellers, statements
from accounts.access.principals import Scope
from accounts.models import Account, Activity
from accounts.people import members
from core import exports
from core.db.paging import owned_by
from core.errors import Refusal
from core.money import as_decimal
from dashboard.customers import paused_work
from dashboard.customers.forms import (
    AllowanceForm,
    CorrectionForm,
    CustomerFilter,
    CustomerForm,
    MonthFilter,
)
from dashboard.shared import paging
from dashboard.shared.access import PageRequest, action, form_page, page, refusals_to
from dashboard.templatetags.formats import credits
from dashboard.transactions.views import chosen_month
from submissions.reports import customer_months

USAGE_COLUMNS = ["month", "customer_id", "customer", *customer_months.FIGURES]
CHANGES: dict[str, tuple[dict[str, Any], str]] = {
    "suspend": ({"suspended": True}, "{} is suspended: it has no access, and its work pauses."),
    "restore": ({"suspended": False}, "{} is restored."),
    "allow-api": ({"api_access": True}, "{} can now use the API."),
    "deny-api": ({"api_access": False}, "{} cannot use the API."),
}


def _customer(request: PageRequest, customer_id: int) -> Account:
    return resellers.find_customer(request.account.pk, customer_id)


@page(Scope.READ, reseller=True)
def customers(request: PageRequest) -> HttpResponse:
    reseller = request.account
    form = CustomerFilter(request.GET)
    name = form.cleaned_data["name"] if form.is_valid() else ""
    rows = members.with_last_sign_in(
        resellers.customers_of(reseller.pk).filter(name__icontains=name)
    )
    context = {"form": form, "rows": paging.paginate(request, rows)}
    context |= {"totals": resellers.customer_totals(reseller.pk)}
    return render(request, "dashboard/customers/list.html", context)


@form_page(Scope.CUSTOMERS, reseller=True)
def new_customer(request: PageRequest) -> HttpResponse:
    reseller = request.account
    form = CustomerForm(request.POST or None)
    if not reseller.api_access:
        del form.fields["api_access"]
    if form.is_valid():
        with refusals_to(form):
            created = resellers.create_customer(request.principal, **form.cleaned_data)
            invite = (
                "Invite" if Scope.MANAGE in request.principal.scopes else "Have an owner invite"
            )
            messages.success(request, f"{created} is ready. {invite} it, or work in it yourself.")
            return redirect("customer", created.pk)
    return render(request, "dashboard/customers/new.html", {"form": form})


@form_page(Scope.CUSTOMERS, to_read=Scope.READ, reseller=True)
def customer(request: PageRequest, customer_id: int) -> HttpResponse:
    account = _customer(request, customer_id)
    form = AllowanceForm(request.POST or None)
    if form.is_valid():
        amount, note, key = (form.cleaned_data[name] for name in ("amount", "note", "key"))
        amount *= -1 if "take_back" in request.POST else 1
        # The same form sent twice counts once; changed after going back, it is a new grant.
        key = f"{key}:{amount}:{hashlib.sha256(note.encode()).hexdigest()[:16]}"
        with refusals_to(form):
            _, replayed = resellers.grant_once(request.account, account, amount, note, key)
            opening = "That was done already. " if replayed else ""
            messages.success(
                request, f"{opening}The allowance is {credits(account.balance)} credits."
            )
            return redirect("customer", account.pk)
    context = {
        "customer": account,
        "people": account.memberships.select_related("user").order_by("pk"),
        "form": form,
        "months": customer_months.of_customer(account.pk),
        "paused": paused_work.of(account),
        "batches": account.batches.order_by("-pk")[:5],
        "log": paging.paginate(request, _log_of(account), 8),
    }
    return render(request, "dashboard/customers/detail.html", context)


@page(Scope.READ, reseller=True)
def log(request: PageRequest, customer_id: int) -> HttpResponse:
    account = _customer(request, customer_id)
    context = {"customer": account, "log": paging.paginate(request, _log_of(account))}
    return render(request, "dashboard/customers/log.html", context)


def _log_of(account: Account) -> QuerySet[Activity]:
    return owned_by(Activity.objects.select_related("actor", "user"), "account", account.pk)


@form_page(Scope.MANAGE, reseller=True)
def edit(request: PageRequest, customer_id: int) -> HttpResponse:
    account = _customer(request, customer_id)
    form = CorrectionForm(
        request.POST or None, initial={"name": account.name, "email": account.email}
    )
    if form.is_valid():
        with refusals_to(form):
            resellers.change_customer(request.account, copy(account), **form.cleaned_data)
            messages.success(request, "The customer is saved.")
            return redirect("customer", account.pk)
    return render(request, "dashboard/customers/edit.html", {"customer": account, "form": form})


@action(Scope.CUSTOMERS, reseller=True)
def change_customer(request: PageRequest, customer_id: int) -> HttpResponse:
    account = _customer(request, customer_id)
    if (chosen := request.POST.get("change")) not in CHANGES:
        raise Refusal("That is not a change that can be made to a customer.")
    changes, outcome = CHANGES[chosen]
    resellers.change_customer(request.account, account, **changes)
    messages.success(request, outcome.format(account))
    return redirect("customer", account.pk)


@page(Scope.READ, reseller=True)
def monthly_usage(request: PageRequest) -> HttpResponseBase:
    this_month = timezone.now().date().replace(day=1)
    month = chosen_month(request) or this_month
    form = MonthFilter(request.GET)
    if not form.is_valid():
        raise Refusal("That is not a name to look for, or not a way to sort.")
    name, order = form.cleaned_data["name"], form.cleaned_data["order"]
    report = customer_months.Month(request.account.pk, month, name)
    ranked = report.ranked(order)
    if kind := exports.kind_in(request.GET):
        rows = [{**line, "spent": as_decimal(line["spent"])} for line in report.lines(ranked)]
        return exports.download(f"customers-{month:%Y-%m}", kind, USAGE_COLUMNS, [rows])
    shown = paging.paginate_list(request, ranked)
    context = {
        "form": form,
        "month": month,
        "earlier": month - timedelta(1),
        "later": statements.next_month(month) if month < this_month else None,
        "rows": shown,
        "lines": list(report.lines(shown)),
        "totals": report.totals(),
        "count": len(ranked),
    }
    return render(request, "dashboard/customers/usage.html", context)


urlpatterns = [
    path("customers", customers, name="customers"),
    path("customers/new", new_customer, name="customer-new"),
    path("customers/usage", monthly_usage, name="customer-usage"),
    path("customers/<id:customer_id>", customer, name="customer"),
    path("customers/<id:customer_id>/edit", edit, name="customer-edit"),
    path("customers/<id:customer_id>/log", log, name="customer-log"),
    path("customers/<id:customer_id>/change", change_customer, name="customer-change"),
]
