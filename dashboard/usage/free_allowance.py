from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from accounts.access.principals import Scope
from accounts.free_allowance import report
from dashboard.shared.access import PageRequest, page

STORES = {
    "imports": "Imports that are not confirmed yet",
    "pages": "Pages that we know of, and that have not been sent",
    "records": "Records of past imports",
    "sites": "Sites, credentials and backlinks",
    "watches": "Watches, with the URLs that they know or hold back",
    "webhooks": "Webhook messages about imports, watches and tests",
}


@page(Scope.READ)
def free_allowance(request: PageRequest) -> HttpResponse:
    use = report.of(request.account.pk)
    stores = [(STORES.get(name, name.capitalize()), size) for name, size in use.storage.stores]
    return render(request, "dashboard/usage/free_allowance.html", {"use": use, "stores": stores})


urlpatterns = [path("usage/free-allowance", free_allowance, name="free-allowance")]
