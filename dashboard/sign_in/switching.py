"""Moving between one's own accounts, and working in a customer's."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from accounts import activity
from accounts.access.principals import Scope
from accounts.models import Account, Role
from accounts.people import members
from dashboard.shared.access import PageRequest, act_from, action, page, switch, switchable


@action(Scope.READ, logged=False)
def switch_to(request: PageRequest, customer_id: int) -> HttpResponse:
    account = get_object_or_404(switchable(request), pk=customer_id)
    switch(request, account)
    activity.record(account, "Switched to the account", request.actor)
    return redirect("overview")


@action(Scope.READ, logged=False)
def switch_back(request: PageRequest) -> HttpResponse:
    switch(request, None)
    return redirect("customers" if request.actor.role == Role.RESELLER else "overview")


@page(Scope.READ)
def accounts(request: PageRequest) -> HttpResponse:
    mine = request.user.memberships.select_related("account").order_by("pk")
    return render(request, "dashboard/team/accounts.html", {"memberships": mine})


@action(Scope.READ, logged=False)
def open_account(request: PageRequest, account_id: int) -> HttpResponse:
    mine = Account.objects.filter(memberships__user=request.user, is_active=True)
    act_from(request, get_object_or_404(mine, pk=account_id))
    return redirect("overview")


@action(Scope.READ, logged=False)
def leave(request: PageRequest, account_id: int) -> HttpResponse:
    membership = get_object_or_404(request.user.memberships, account=account_id)
    members.remove(membership, membership.account)
    act_from(request, None)
    return redirect("accounts")


urlpatterns = [
    path("customers/<id:customer_id>/switch", switch_to, name="switch"),
    path("switch-back", switch_back, name="switch-back"),
    path("accounts", accounts, name="accounts"),
    path("accounts/<id:account_id>/open", open_account, name="account-open"),
    path("accounts/<id:account_id>/leave", leave, name="account-leave"),
]
