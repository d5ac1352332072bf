"""A site's lists of pages, what can be done with any of them, and one page's timeline."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path

from accounts.access.principals import Scope
from accounts.access.tenants import slow_request
from accounts.access.visibility import find
from core import exports
from core.api.listings import Listing
from core.db.paging import Fetch, chunks, position
from core.errors import NotFound, Refusal
from core.urls import host_of
from dashboard.shared import paging
from dashboard.shared.access import PageRequest, action, back, form_page, page, refusals_to
from dashboard.sites.forms import ChangeFilter, InspectForm, PageFilter
from imports.sources import pasting, uploads
from providers.api import page_shapes
from providers.api.sites import PAGES
from providers.index_checks import inspections
from providers.monitoring import overview
from sites import diagnosis, history, index_status, inventory, lists
from sites.entries import read_address
from sites.models import Happening, IndexedHost, Page, Site
from sites.verdicts import HOLDING, judge
from submissions.ordering import screening

NO_URL = "There is no URL here. Each starts with https:// or http://."
CHANGES = Listing("changes", page_shapes.PageChange)
MOST_TO_SUBMIT = 100_000
TIMELINE_ENTRIES = 50


@form_page(Scope.SITES, to_read=Scope.READ)
def listing(request: PageRequest, site_id: int) -> HttpResponseBase:
    site = find(request.principal, Site, pk=site_id)
    if address := request.GET.get("url", "").strip():
        return _go_to(request, site, address)
    filters = PageFilter(request.GET)
    chosen = lists.matching(lists.groups_on(site.account_id, site.host), _valid(filters))
    if kind := exports.kind_in(request.GET):
        return PAGES.export(kind, lists.pages(chosen), f"site-{site.pk}")
    form = InspectForm(request.POST or None)
    if form.is_valid():
        with refusals_to(form):
            inspect(request, site.account_id, _pasted(form.cleaned_data["urls"]))
            return redirect(request.get_full_path())
    rows, standing = paging.paginate(request, lists.pages(chosen)), overview.standing(site)
    asked_for = any(row.due_at == index_status.ASKED_FOR for row in rows)
    context = {
        "site": site,
        "standing": standing,
        "delay": (delay := standing.inspection_delay),
        "form": form,
        "filters": filters,
        "count": lists.count(chosen),
        "rows": rows,
        "asked_for": index_status.ASKED_FOR,
        "inspecting": asked_for and not delay,
        "query": request.GET,
    }
    return render(request, "dashboard/sites/pages.html", context)


@page(Scope.READ)
def changes(request: PageRequest, site_id: int) -> HttpResponseBase:
    site = find(request.principal, Site, pk=site_id)
    query = request.GET.copy()
    query.setdefault("happened", Happening.LOST.value)
    query.setdefault("since", str(diagnosis.first_recent_day()))
    fetch = _changes(site, filters := ChangeFilter(query))
    if kind := exports.kind_in(request.GET):
        return CHANGES.export(kind, fetch, f"site-{site.pk}-{query['happened']}")
    context = {
        "site": site,
        "filters": filters,
        "happened": Happening(filters.cleaned_data["happened"]),
        "rows": paging.paginate(request, fetch),
        "query": query,
    }
    return render(request, "dashboard/sites/changes.html", context)


@page(Scope.READ)
def timeline(request: PageRequest, site_id: int, page_id: int) -> HttpResponse:
    site = find(request.principal, Site, pk=site_id)
    shown = _page_of(site, page_id)
    start = position(request.GET.get("before", ""))
    entries = list(islice(history.timeline(shown, start), TIMELINE_ENTRIES + 1))
    context = {
        "site": site,
        "page": shown,
        "verdict": judge(shown.look),
        "advice": diagnosis.advice_on(shown),
        "asked_for": index_status.ASKED_FOR,
        "entries": entries[:TIMELINE_ENTRIES],
        "earlier": entries[-2].earlier if len(entries) > TIMELINE_ENTRIES else None,
        "query": {"page": shown.pk},
    }
    return render(request, "dashboard/sites/page.html", context)


@action(Scope.SITES)
def inspect_list(request: PageRequest, site_id: int) -> HttpResponse:
    site = find(request.principal, Site, pk=site_id)
    with slow_request(site.account_id):
        chosen = _chosen(request, site, inspections.MAX_WAITING, "inspected")
        inspect(request, site.account_id, list(dict.fromkeys(page.url for page in chosen)))
    return back(request)


@action(Scope.SUBMIT)
def submit_list(request: PageRequest, site_id: int) -> HttpResponse:
    """The list becomes an import, whose preview shows the cost before any charge."""
    site = find(request.principal, Site, pk=site_id)
    with slow_request(site.account_id):
        chosen = _chosen(request, site, MOST_TO_SUBMIT, "submitted")
        causes = {page.url: page.cause for page in chosen}
        lines = [f"{url}\n".encode() for url, cause in causes.items() if cause not in HOLDING]
        if not lines:
            raise Refusal("None of these pages can be indexed, so there is nothing to submit.")
        name = f"Pages of {site.host}"[:200]
        job, _ = uploads.receive(site.account_id, lines, "pages.txt", name=name)
    if left_out := len(causes) - len(lines):
        messages.info(request, f"{left_out:,} of the pages cannot be indexed, and are left out.")
    return redirect("import", job.pk)


def inspect(request: PageRequest, account_id: int, pages: list[str]) -> None:
    queued, not_connected = inspections.ask(account_id, pages)
    if queued:
        messages.success(request, f"Google is being asked about {len(queued):,} of the pages.")
    if not_connected:
        messages.warning(
            request,
            f"{len(not_connected):,} cannot be inspected: connect a Google credential that"
            " has access to their site.",
        )


def _chosen(request: PageRequest, site: Site, most: int, verb: str) -> Iterator[Page]:
    """The whole list that the address names, or its one page."""
    if "page" in request.GET:
        yield _page_of(site, position(request.GET["page"]) or 0)
        return
    too_many = Refusal(f"At most {most:,} pages can be {verb} at once. Narrow the list first.")
    is_history, count = "happened" in request.GET, 0
    fetch: Fetch[Any]
    if is_history:
        fetch = _changes(site, ChangeFilter(request.GET))
    else:
        filters = _valid(PageFilter(request.GET))
        groups = lists.matching(lists.groups_on(site.account_id, site.host), filters)
        if lists.count(groups) > most:
            raise too_many
        fetch = lists.pages(groups)
    for rows in chunks(fetch, exports.CHUNK_ROWS):
        if (count := count + len(rows)) > most:
            raise too_many
        yield from (row.page if is_history else row for row in rows)
    if not count:
        raise Refusal("This list has no pages any more.")


def _changes(site: Site, filters: ChangeFilter) -> Fetch[history.Listed]:
    wanted = _valid(filters)
    host = IndexedHost.objects.filter(account_id=site.account_id, host=site.host).first()
    start = datetime.combine(max(wanted["since"] or date.min, date(2000, 1, 1)), time(), UTC)
    last = datetime.combine(min(wanted["until"] or date.max, date(2100, 1, 1)), time(), UTC)
    return history.listing(host.pk if host else 0, wanted["happened"], start, last + timedelta(1))


def _valid(filters: forms.Form) -> dict[str, Any]:
    """A filter that is not understood is refused, or the whole list would pass for its result."""
    for name, errors in filters.errors.items():
        raise Refusal(f"{filters[name].label}: {errors[0]}")
    return filters.cleaned_data


def _page_of(site: Site, page_id: int) -> Page:
    on_site = Page.objects.filter(account_id=site.account_id, host__host=site.host)
    if not (found := on_site.filter(pk=page_id).first()):
        raise NotFound("There is no such page.")
    return found


def _go_to(request: PageRequest, site: Site, address: str) -> HttpResponse:
    url = read_address(site.origin + address if address.startswith("/") else address, "url")
    if host_of(url) == site.host and (found := inventory.read(site.account_id, [url]).get(url)):
        return redirect("site-page", site.pk, found.pk)
    messages.warning(request, f"We know no page of this site at {url[:200]}.")
    return redirect("site-pages", site.pk)


def _pasted(text: str) -> list[str]:
    reading = pasting.read(text)
    if not reading.chosen:
        raise Refusal("This can be read in several ways. Put one URL a line.", field="urls")
    pages, invalid = screening.read_entries(reading.entries, reading.entries)
    invalid += reading.rejected
    if invalid or not pages:
        problem = f"{invalid[0].text[:100]}: {invalid[0].reason}" if invalid else NO_URL
        raise Refusal(problem, field="urls")
    return pages


ONE = "sites/<id:site_id>"
urlpatterns = [
    path(f"{ONE}/pages", listing, name="site-pages"),
    path(f"{ONE}/pages/<id:page_id>", timeline, name="site-page"),
    path(f"{ONE}/pages/inspect", inspect_list, name="site-inspect"),
    path(f"{ONE}/pages/submit", submit_list, name="site-submit"),
    path(f"{ONE}/changes", changes, name="site-changes"),
]
