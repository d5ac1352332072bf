"""An owner takes the account's data away, or closes it."""

from allauth.account.decorators import reauthentication_required
from django import forms
from django.contrib import auth, messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path

from accounts.access.principals import Scope
from accounts.people import users
from billing import sale
from core import exports
from dashboard.shared import access
from dashboard.shared.access import PageRequest, form_page, page, refusals_to
from leaving import closing, export
from leaving.forms import confirming_fields


@page(Scope.MANAGE)
def export_page(request: PageRequest) -> HttpResponseBase:
    if kind := exports.kind_in(request.GET):
        return export.download(request.account, kind)
    return render(request, "dashboard/leaving/export.html")


@form_page(Scope.MANAGE, logged=False)
@reauthentication_required  # type: ignore[untyped-decorator]
def close(request: PageRequest) -> HttpResponse:
    account, form = request.account, forms.Form(request.POST or None)
    form.fields = confirming_fields(account)
    if form.is_valid():
        with refusals_to(form):
            with_customers = form.cleaned_data.get("with_customers", False)
            closing.close(account, request.actor, with_customers=with_customers)
            return _leave(request)
    context = {"form": form, "obstacle": closing.obstacle(account)}
    context["contact"] = sale.ways_for(account).contact_email
    return render(request, "dashboard/leaving/close.html", context)


def _leave(request: PageRequest) -> HttpResponse:
    stays = any(account.is_active for account in users.accounts_of(request.user))
    if stays:
        access.act_from(request, request.actor if request.actor != request.account else None)
    else:
        auth.logout(request)
    messages.success(request, f"{request.account} is closed, and its data is being erased.")
    return redirect("overview" if stays else "account_login")


urlpatterns = [
    path("your-data", export_page, name="account-export"),
    path("your-data/close", close, name="account-close"),
]
