from functools import partial

from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.access.visibility import find, visible
from accounts.api.authentication import KeyedView
from accounts.api.on_behalf import own_body
from core.api.listings import Listing
from core.api.operations import Section
from core.api.params import clamped
from core.db import paging
from providers.api import page_shapes, schema
from providers.connections import key_changes, sites
from providers.monitoring import overview
from sites import index_status, lists
from sites.entries import read_address
from sites.models import IndexState, Site

operation, index_operation = Section("Sites"), Section("Index status")

PAGES = Listing("pages", page_shapes.IndexedPage, page_shapes.PageFilter)
DAYS = OpenApiParameter("days", int, description="From 1 to 730; 30 if left out.")


class SitesView(KeyedView):
    @needs(Scope.READ)
    @operation("list_sites", Listing("sites", schema.Site))
    def get(self, request: Request) -> HttpResponseBase:
        """List sites, with the engines that each reaches."""
        own = visible(self.principal, Site)
        return self.listed(
            paging.expanded(own, partial(overview.standings, self.principal.account_id))
        )

    @needs(Scope.SITES)
    @operation("add_site", schema.Site, 201, body=schema.Site)
    def post(self, request: Request) -> HttpResponseBase:
        """Add a site.

        Its key file and quotas are checked in the next moments.
        """
        settings = self.given(own_body(request, self.principal.account_id))
        self.principal.hosts.require_urls([read_address(settings["url"], "url")])
        return self.answer(
            overview.standing(sites.add(self.principal.account_id, settings.pop("url"), **settings))
        )


class SiteView(KeyedView):
    @needs(Scope.READ)
    @operation("get_site", schema.Site)
    def get(self, request: Request, site_id: int) -> HttpResponseBase:
        """Read a site."""
        return self.answer(overview.standing(find(self.principal, Site, pk=site_id)))

    @needs(Scope.SITES)
    @operation("change_site", schema.Site, body=schema.Site)
    def patch(self, request: Request, site_id: int) -> HttpResponseBase:
        """Change a site's marked paths or IndexNow key."""
        changes = self.given()
        site = find(self.principal, Site, pk=site_id)
        sites.change(site, **changes)
        return self.answer(overview.standing(site))

    @needs(Scope.SITES)
    @operation("remove_site", schema.Site)
    def delete(self, request: Request, site_id: int) -> HttpResponseBase:
        """Remove a site."""
        site = find(self.principal, Site, pk=site_id)
        answer = self.answer(overview.standing(site))
        sites.remove(site)
        return answer


class SiteCheckView(KeyedView):
    @needs(Scope.SITES)
    @operation("check_site", schema.Site)
    def post(self, request: Request, site_id: int) -> HttpResponseBase:
        """Check a site's key file and quotas now."""
        site = find(self.principal, Site, pk=site_id)
        sites.recheck(site)
        return self.answer(overview.standing(site))


class SiteNewKeyView(KeyedView):
    @needs(Scope.SITES)
    @operation("make_site_key", schema.Site)
    def post(self, request: Request, site_id: int) -> HttpResponseBase:
        """Give a site a new IndexNow key.

        Publish `indexnow_key` at `key_file_url`, or IndexNow takes none of the site's URLs.
        """
        site = find(self.principal, Site, pk=site_id)
        key_changes.renew_site_key(site)
        return self.answer(overview.standing(site))


class SitePagesView(KeyedView):
    @needs(Scope.READ)
    @index_operation("list_site_pages", PAGES)
    def get(self, request: Request, site_id: int) -> HttpResponseBase:
        """List a site's pages with their index status, and what keeps each out of the index."""
        site = find(self.principal, Site, pk=site_id)
        groups = lists.groups_on(site.account_id, site.host)
        wanted = {n: v for n, v in self.wanted().items() if n in page_shapes.PageFilter.FIELDS}
        return self.listed(lists.pages(lists.matching(groups, wanted)))


class SiteHistoryView(KeyedView):
    @needs(Scope.READ)
    @index_operation("get_site_index_history", schema.IndexHistory, parameters=[DAYS])
    def get(self, request: Request, site_id: int) -> HttpResponseBase:
        """Count a site's indexed pages, day by day."""
        site = find(self.principal, Site, pk=site_id)
        days = clamped(request, "days", default=30, maximum=730)
        series = index_status.history(site.account_id, site.host, days)
        names = ("day", *IndexState.values)
        return self.answer(days=[dict(zip(names, day, strict=True)) for day in series])
