from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path

from accounts.access.principals import Scope
from accounts.access.visibility import find, visible
from core import exports
from core.errors import Refusal
from core.forms import SEEN
from dashboard.shared import paging
from dashboard.shared.access import PageRequest, action, back, form_page, page, refusals_to
from dashboard.shared.charts import Series
from dashboard.sites.forms import InspectForm, NewSiteForm, SiteForm
from imports.sources import pasting
from providers.api.sites import PAGES
from providers.connections import credentials, sites
from providers.connections.lending import loans
from providers.index_checks import inspections
from providers.monitoring import overview
from sites import index_status
from sites.models import IndexState, Site
from submissions.models import Batch
from submissions.ordering import screening

NO_URL = "There is no URL here. Each starts with https:// or http://."
CHART_DAYS = 30
TONES = ("good", "bad", "other")


@page(Scope.READ)
def listing(request: PageRequest) -> HttpResponse:
    account = request.account
    found = visible(request.principal, Site)
    if text := request.GET.get("host", "").replace("\0", "").strip().lower()[:253]:
        found = found.filter(host__contains=text)
    shown = paging.paginate(request, found)
    context = {
        "page": shown,
        "text": text,
        "standings": overview.standings(account.pk, shown.rows),
        "credentials": visible(request.principal, credentials.with_details()),
        "borrowed": loans.count_borrowed(account),
    }
    return render(request, "dashboard/sites/list.html", context)


@form_page(Scope.SITES)
def add(request: PageRequest) -> HttpResponse:
    form = NewSiteForm(request.POST or None, initial={"url": request.GET.get("url", "")})
    if form.is_valid():
        with refusals_to(form):
            settings = dict(form.cleaned_data)
            return redirect(
                "site", sites.add(request.account.pk, settings.pop("url"), **settings).pk
            )
    return render(request, "dashboard/sites/form.html", {"form": form})


@form_page(Scope.SITES)
def edit(request: PageRequest, site_id: int) -> HttpResponse:
    site = find(request.principal, Site, pk=site_id)
    initial = {name: getattr(site, name) for name in SiteForm.base_fields.keys() - {SEEN}}
    form = SiteForm(request.POST or None, initial=initial)
    if form.is_valid():
        with refusals_to(form):
            sites.change(site, **form.cleaned_data)
            messages.success(request, "The site is saved.")
            return redirect("site", site.pk)
    return render(request, "dashboard/sites/form.html", {"form": form, "site": site})


@form_page(Scope.SITES, to_read=Scope.READ)
def detail(request: PageRequest, site_id: int) -> HttpResponseBase:
    site = find(request.principal, Site, pk=site_id)
    status = request.GET.get("status") if request.GET.get("status") in IndexState.values else None
    fetch = index_status.pages(site.account_id, site.host, status)
    if kind := exports.kind_in(request.GET):
        return PAGES.export(kind, fetch, f"site-{site.pk}")
    form = InspectForm(request.POST or None)
    if form.is_valid():
        with refusals_to(form):
            reading = pasting.read(form.cleaned_data["urls"])
            if not reading.chosen:
                raise Refusal("This can be read in several ways. Put one URL a line.", field="urls")
            pages, invalid = screening.read_entries(reading.entries, reading.entries)
            invalid += reading.rejected
            if invalid or not pages:
                problem = f"{invalid[0].text[:100]}: {invalid[0].reason}" if invalid else NO_URL
                raise Refusal(problem, field="urls")
            _inspect(request, site.account_id, pages)
            return redirect("site", site.pk)
    rows = paging.paginate(request, fetch)
    standing = overview.standing(site)
    context = {
        "site": site,
        "standing": standing,
        "delay": standing.inspection_delay,
        "form": form,
        "rows": rows,
        "pages": list(map(PAGES.item.show, rows)),
        "status": status,
        "statuses": IndexState.choices,
        **_chart(site),
    }
    asked_for = any(row.due_at == index_status.ASKED_FOR for row in rows)
    context["inspecting"] = asked_for and not context["delay"]
    return render(request, "dashboard/sites/detail.html", context)


def _chart(site: Site) -> dict[str, Any]:
    days, *counts = zip(*index_status.history(site.account_id, site.host, CHART_DAYS), strict=True)
    return {
        "labels": [f"{day.day} {day:%b}" for day in days],
        "series": [
            Series(str(label), tone, values, is_level=True)
            for label, tone, values in zip(IndexState.labels, TONES, counts, strict=True)
        ],
    }


@action(Scope.SITES)
def check(request: PageRequest, site_id: int) -> HttpResponse:
    sites.recheck(site := find(request.principal, Site, pk=site_id))
    if overview.standing(site).fixes:
        messages.warning(request, "The site is checked, and there is something to fix.")
    else:
        messages.success(request, "The site is checked.")
    return redirect("site", site_id)


@action(Scope.SITES)
def remove(request: PageRequest, site_id: int) -> HttpResponse:
    sites.remove(find(request.principal, Site, pk=site_id))
    messages.success(request, "The site is removed.")
    return redirect("sites")


@action(Scope.SITES)
def inspect_batch(request: PageRequest, batch_id: int) -> HttpResponse:
    batch = find(request.principal, Batch, pk=batch_id)
    _inspect(request, batch.account_id, list(batch.rows.values_list("url", flat=True)))
    return back(request)


def _inspect(request: PageRequest, account_id: int, pages: list[str]) -> None:
    queued, not_connected = inspections.ask(account_id, pages)
    if queued:
        messages.success(request, f"Google is being asked about {len(queued):,} of the pages.")
    if not_connected:
        messages.warning(
            request,
            f"{len(not_connected):,} cannot be inspected: connect a Google service account that"
            " has access to their site.",
        )


ONE = "sites/<id:site_id>"
urlpatterns = [
    path("sites", listing, name="sites"),
    path("sites/new", add, name="site-add"),
    path(ONE, detail, name="site"),
    path(f"{ONE}/edit", edit, name="site-edit"),
    path(f"{ONE}/check", check, name="site-check"),
    path(f"{ONE}/remove", remove, name="site-remove"),
    path("batches/<id:batch_id>/inspect", inspect_batch, name="batch-inspect"),
]
