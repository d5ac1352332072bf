from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache

from accounts.access import budgets, named_keys
from accounts.access.principals import Scope
from accounts.access.visibility import find, visible
from accounts.models import NamedKey
from dashboard.api_access.key_forms import KeyForm
from dashboard.shared.access import PageRequest, action, form_page, page, refusals_to
from dashboard.shared.paging import paginate


@page(Scope.MANAGE)
def listing(request: PageRequest) -> HttpResponse:
    rows = paginate(request, visible(request.principal, named_keys.with_spending()))
    return render(request, "dashboard/keys/list.html", {"rows": rows})


@never_cache
@form_page(Scope.MANAGE)
def add(request: PageRequest) -> HttpResponse:
    """The key goes out in this answer alone. Sent again, the form is refused for its name."""
    form = KeyForm(request.POST or None, NamedKey(account=request.account))
    if form.is_valid():
        with refusals_to(form):
            key, secret = named_keys.create(request.account, request.actor, **form.cleaned_data)
            return render(request, "dashboard/keys/made.html", {"key": key, "secret": secret})
    return render(request, "dashboard/keys/form.html", {"form": form})


@form_page(Scope.MANAGE)
def edit(request: PageRequest, key_id: int) -> HttpResponse:
    key = find(request.principal, named_keys.with_spending(), pk=key_id)
    form = KeyForm(request.POST or None, key)
    if form.is_valid():
        with refusals_to(form):
            changed = find(request.principal, NamedKey, pk=key_id)
            named_keys.change(changed, request.actor, **form.cleaned_data)
            messages.success(request, "The key is saved.")
            return redirect("named-keys")
    context = {"form": form, "key": key, "renews_at": budgets.renews_at(key.cap_period)}
    return render(request, "dashboard/keys/form.html", context)


@action(Scope.MANAGE)
def revoke(request: PageRequest, key_id: int) -> HttpResponse:
    named_keys.revoke(key := find(request.principal, NamedKey, pk=key_id), request.actor)
    messages.success(request, f"The key “{key}” is revoked.")
    return redirect("named-keys")


urlpatterns = [
    path("api-access/keys", listing, name="named-keys"),
    path("api-access/keys/new", add, name="named-key-add"),
    path("api-access/keys/<id:key_id>", edit, name="named-key"),
    path("api-access/keys/<id:key_id>/revoke", revoke, name="named-key-revoke"),
]
