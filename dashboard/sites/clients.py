"""An agency's table of its own sites and all its clients'."""

from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from accounts import activity
from accounts.access.principals import Principal, Scope
from accounts.access.visibility import accounts
from core import exports
from core.api.listings import Listing
from core.api.shapes import Shape, shown
from core.db.paging import expanded
from dashboard.shared import paging
from dashboard.shared.access import PageRequest, action, page, switch, switchable
from sites import diagnosis
from sites.models import Site


class ClientSite(Shape):
    """Read from a `diagnosis.Summary`."""

    account_id: int = shown(source="site.account_id")
    account: str = shown(source="site.account.name")
    site: str = shown(source="site.host")
    pages: int = shown(source="counts.total")
    indexable: int = shown(source="counts.indexable")
    indexed: int = shown(source="counts.indexable_indexed")
    not_indexed: int = shown(source="counts.indexable_not_indexed")
    unknown: int = shown(source="counts.indexable_unknown")
    percent_indexed: float | None = shown(source=lambda row: diagnosis.share(row.counts))
    gained: int
    lost: int


def sites_seen_by(principal: Principal) -> QuerySet[Site]:
    """For their counts. All else of a client's site is seen from within the client's account."""
    return Site.objects.filter(account__in=accounts(principal)).select_related("account")


@page(Scope.READ, reseller=True)
def table(request: PageRequest) -> HttpResponseBase:
    found = sites_seen_by(request.principal)
    if text := request.GET.get("text", "").strip()[:253]:
        found = found.filter(host__icontains=text) | found.filter(account__name__icontains=text)
    rows = expanded(found, diagnosis.summaries)
    if kind := exports.kind_in(request.GET):
        return Listing("client-sites", ClientSite).export(kind, rows)
    context = {"rows": paging.paginate(request, rows), "text": text}
    return render(request, "dashboard/sites/clients.html", context)


@action(Scope.READ, logged=False)
def open_site(request: PageRequest, site_id: int) -> HttpResponse:
    site = get_object_or_404(Site, pk=site_id, account__in=switchable(request))
    switch(request, site.account)
    activity.record(site.account, "Switched to the account", request.actor)
    return redirect("site", site.pk)


urlpatterns = [
    path("customers/sites", table, name="client-sites"),
    path("customers/sites/<id:site_id>/open", open_site, name="client-site-open"),
]
