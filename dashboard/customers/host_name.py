from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from accounts.access.principals import Scope
from accounts.access.tenants import slow_request
from accounts.free_allowance import fetches
from accounts.fronts import hosts
from accounts.fronts.front import our_front
from accounts.models import AgencyHost
from core import urls
from dashboard.customers.forms import HostNameForm
from dashboard.shared import agency_hosts
from dashboard.shared.access import PageRequest, action, form_page, refusals_to


@form_page(Scope.MANAGE, reseller=True)
def host_name(request: PageRequest) -> HttpResponse:
    form = HostNameForm(request.POST or None)
    if form.is_valid():
        with refusals_to(form):
            hosts.ask_for(request.account, form.cleaned_data["name"], request.actor)
            return redirect("host-name")
    context = {
        "form": form,
        "host": hosts.of(request.account),
        "target": settings.PUBLIC_URL and urls.host_of(settings.PUBLIC_URL),
        "days": hosts.GRACE.days,
    }
    return render(request, "dashboard/customers/host_name.html", context)


@action(Scope.MANAGE, reseller=True)
def prove(request: PageRequest, host_id: int) -> HttpResponse:
    host = get_object_or_404(AgencyHost, pk=host_id, reseller=request.account)
    with slow_request(request.account.pk):
        fetches.take(request.account.pk)
        hosts.prove(host, request.actor)
    messages.success(request, "The TXT record is there.")
    return redirect("host-name")


@action(Scope.MANAGE, reseller=True)
def remove(request: PageRequest, host_id: int) -> HttpResponse:
    host = get_object_or_404(AgencyHost, pk=host_id, reseller=request.account)
    hosts.remove(host, request.actor)
    if agency_hosts.of(request) == host:  # This address has just gone.
        context = {"host": host, "link": our_front().link("/")}
        return render(request, "dashboard/customers/host_removed.html", context)
    messages.success(request, f"{host} is removed.")
    return redirect("host-name")


urlpatterns = [
    path("customers/host-name", host_name, name="host-name"),
    path("customers/host-name/<id:host_id>/prove", prove, name="host-prove"),
    path("customers/host-name/<id:host_id>/remove", remove, name="host-remove"),
]
