from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.access.visibility import find, visible
from accounts.api.authentication import KeyedView
from accounts.api.on_behalf import own_body
from core.api.body import json_object
from core.api.lists import LIST_PARAMETERS, Listing
from core.api.params import clamped
from core.api.responses import success
from core.api.schema import answers
from core.api.views import validated, validated_changes
from core.db import paging
from providers.api import schema
from providers.connections import key_changes, sites
from providers.monitoring import overview
from providers.monitoring.overview import Standing
from sites import index_status
from sites.models import IndexRecord, IndexState, Site

TAGS = ["Sites"]
ONE_SITE = answers({200: schema.SiteSerializer}, 404)


def present_site(standing: Standing) -> dict[str, Any]:
    site, delay = standing.site, standing.inspection_delay
    return {
        "id": site.pk,
        "url": site.origin,
        "marked_paths": site.marked_paths.split(),
        "indexnow_key": site.indexnow_key,
        "key_location": site.key_location,
        "key_file_url": standing.key_file_url,
        "key_file_state": site.key_file_state or None,
        "engines": [engine._asdict() for engine in standing.engines],
        "quotas": [quota._asdict() for quota in standing.quotas],
        "fixes": standing.fixes,
        "index": {state: getattr(standing.counts, state) for state in IndexState.values},
        "checked_at": site.checked_at,
        "created_at": site.created_at,
        "inspection_delay": delay and delay._asdict(),
    }


def present_page(record: IndexRecord) -> dict[str, Any]:
    known = index_status.Status(record.status, record.reason, record.checked_at)
    pending = record.due_at == index_status.ASKED_FOR
    return {"id": record.pk, "url": record.url, **known.as_json(), "check_pending": pending}


def site_answer(site: Site, status: int = 200) -> HttpResponseBase:
    return success(present_site(overview.standing(site)), status)


SITES = Listing("sites", schema.SiteSerializer, present_site)
PAGES = Listing("pages", schema.IndexedPageSerializer, present_page)


@extend_schema(tags=TAGS)
class SitesView(KeyedView):
    @needs(Scope.READ)
    @extend_schema(
        operation_id="list_sites",
        summary="List sites, with the engines that each reaches",
        parameters=LIST_PARAMETERS,
        responses=SITES.answers(),
    )
    def get(self, request: Request) -> HttpResponseBase:
        fetch = paging.merged(visible(self.principal, Site))
        return SITES.respond_with(
            request, lambda *window: overview.standings(self.principal.account_id, fetch(*window))
        )

    @needs(Scope.SITES)
    @extend_schema(
        operation_id="add_site",
        summary="Add a site",
        request=schema.NewSiteSerializer,
        responses=answers({201: schema.SiteSerializer}, 400, 413, 422),
    )
    def post(self, request: Request) -> HttpResponseBase:
        """Its key file and quotas are checked in the next moments."""
        settings = validated(schema.NewSiteSerializer, own_body(request, self.principal.account_id))
        return site_answer(
            sites.add(self.principal.account_id, settings.pop("url"), **settings), 201
        )


@extend_schema(tags=TAGS)
class SiteView(KeyedView):
    @needs(Scope.READ)
    @extend_schema(operation_id="get_site", summary="Read a site", responses=ONE_SITE)
    def get(self, request: Request, site_id: int) -> HttpResponseBase:
        return site_answer(find(self.principal, Site, pk=site_id))

    @needs(Scope.SITES)
    @extend_schema(
        operation_id="change_site",
        summary="Change a site's marked paths or IndexNow key",
        request=schema.SiteChangeSerializer,
        responses=answers({200: schema.SiteSerializer}, 400, 404, 413, 422),
    )
    def patch(self, request: Request, site_id: int) -> HttpResponseBase:
        changes = validated_changes(schema.SiteChangeSerializer, json_object(request))
        site = find(self.principal, Site, pk=site_id)
        sites.change(site, **changes)
        return site_answer(site)

    @needs(Scope.SITES)
    @extend_schema(operation_id="remove_site", summary="Remove a site", responses=ONE_SITE)
    def delete(self, request: Request, site_id: int) -> HttpResponseBase:
        site = find(self.principal, Site, pk=site_id)
        answer = site_answer(site)
        sites.remove(site)
        return answer


class SiteCheckView(KeyedView):
    @needs(Scope.SITES)
    @extend_schema(
        operation_id="check_site",
        summary="Check a site's key file and quotas now",
        tags=TAGS,
        request=None,
        responses=ONE_SITE,
    )
    def post(self, request: Request, site_id: int) -> HttpResponseBase:
        site = find(self.principal, Site, pk=site_id)
        sites.recheck(site)
        return site_answer(site)


class SiteNewKeyView(KeyedView):
    @needs(Scope.SITES)
    @extend_schema(
        operation_id="make_site_key",
        summary="Give a site a new IndexNow key",
        tags=TAGS,
        request=None,
        responses=ONE_SITE,
    )
    def post(self, request: Request, site_id: int) -> HttpResponseBase:
        """Publish `indexnow_key` at `key_file_url`, or IndexNow takes none of the site's URLs."""
        site = find(self.principal, Site, pk=site_id)
        key_changes.renew_site_key(site)
        return site_answer(site)


class SitePagesView(KeyedView):
    @needs(Scope.READ)
    @extend_schema(
        operation_id="list_site_pages",
        summary="List a site's pages with their index status",
        tags=["Index status"],
        parameters=[schema.PageFilterSerializer, *LIST_PARAMETERS],
        responses=PAGES.answers(404),
    )
    def get(self, request: Request, site_id: int) -> HttpResponseBase:
        site = find(self.principal, Site, pk=site_id)
        given = {name: value for name, value in request.query_params.items() if value}
        status = validated(schema.PageFilterSerializer, given).get("status")
        return PAGES.respond_with(request, index_status.pages(site.account_id, site.host, status))


class SiteHistoryView(KeyedView):
    @needs(Scope.READ)
    @extend_schema(
        operation_id="get_site_index_history",
        summary="Count a site's indexed pages, day by day",
        tags=["Index status"],
        parameters=[OpenApiParameter("days", int, description="From 1 to 730; 30 if left out.")],
        responses=answers({200: schema.IndexHistorySerializer}, 404, 422),
    )
    def get(self, request: Request, site_id: int) -> HttpResponseBase:
        site = find(self.principal, Site, pk=site_id)
        days = clamped(request, "days", default=30, maximum=730)
        series = index_status.history(site.account_id, site.host, days)
        names = ("day", *IndexState.values)
        return success({"days": [dict(zip(names, day, strict=True)) for day in series]})
