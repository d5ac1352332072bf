"""IndexNow key files to download, and a new key for a site whose key is refused."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path

from accounts.access.principals import Scope
from accounts.access.visibility import find
from dashboard.shared.access import PageRequest, action, page
from providers.connections import key_changes
from sites.models import Site


@page(Scope.READ)
def of_account(request: PageRequest) -> HttpResponse:
    return _download(request.account.indexnow_key)


@page(Scope.READ)
def of_site(request: PageRequest, site_id: int) -> HttpResponse:
    site = find(request.principal, Site, pk=site_id)
    return _download(site.indexnow_key or request.account.indexnow_key)


@action(Scope.SITES)
def new_key(request: PageRequest, site_id: int) -> HttpResponse:
    key_changes.renew_site_key(find(request.principal, Site, pk=site_id))
    messages.success(
        request, "The site has a new key. Download its file, publish it, then press Check now."
    )
    return redirect("site", site_id)


def _download(key: str) -> HttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="{key}.txt"'}
    return HttpResponse(key, content_type="text/plain; charset=utf-8", headers=headers)


urlpatterns = [
    path("api-access/indexnow-key-file", of_account, name="key-file"),
    path("sites/<id:site_id>/key-file", of_site, name="site-key-file"),
    path("sites/<id:site_id>/new-key", new_key, name="site-new-key"),
]
