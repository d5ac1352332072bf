from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import include, path

from accounts.access.principals import Scope
from accounts.access.visibility import find, visible
from core.forms import SEEN
from dashboard.shared import paging
from dashboard.shared.access import PageRequest, action, back, form_page, page, refusals_to
from dashboard.sites import trends
from dashboard.sites.forms import NewSiteForm, SiteForm
from dashboard.sites.pages import inspect
from providers.connections import credentials, sites
from providers.connections.lending import loans
from providers.monitoring import overview
from sites import diagnosis
from sites.models import Site
from submissions.models import Batch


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


@page(Scope.READ)
def detail(request: PageRequest, site_id: int) -> HttpResponse:
    site = find(request.principal, Site, pk=site_id)
    (summary,) = diagnosis.summaries([site])
    context = {"site": site, "standing": overview.standing(site), "summary": summary}
    if summary.counts.total:
        span = request.GET.get("days", "")
        context |= trends.of_site(summary.counts.pk, span) | {
            "diagnosis": diagnosis.diagnose(summary.counts.pk)
        }
    return render(request, "dashboard/sites/detail.html", context)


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
    inspect(request, batch.account_id, list(batch.rows.values_list("url", flat=True)))
    return back(request)


ONE = "sites/<id:site_id>"
urlpatterns = [
    path("sites", listing, name="sites"),
    path("sites/new", add, name="site-add"),
    path(ONE, detail, name="site"),
    path(f"{ONE}/edit", edit, name="site-edit"),
    path(f"{ONE}/check", check, name="site-check"),
    path(f"{ONE}/remove", remove, name="site-remove"),
    path("", include("dashboard.sites.pages")),
    path("", include("dashboard.sites.clients")),
    path("", include("dashboard.sites.reports")),
    path("batches/<id:batch_id>/inspect", inspect_batch, name="batch-inspect"),
]
