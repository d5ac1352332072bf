from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path
from rest_framework.request import Request

from core import exports
from core.forms import SEEN, RefusesStale
from core.money import as_decimal, parse_credits
from dashboard.access import PageRequest, action, back, form_page, page, refusals_to
from dashboard.forms import EnginesField, offer_engines
from dashboard.paging import paginate
from dashboard.views.sitemaps import SitemapForm
from imports.models import CapPeriod, Watch
from imports.watches import control, sending
from imports.watches.api import HELD
from providers import engines

INTERVALS = {
    15: "Every 15 minutes",
    60: "Every hour",
    360: "Every 6 hours",
    1440: "Every day",
    10080: "Every week",
}
FILTERS = {"failing": ~Q(error=""), "holding": Q(held__gt=0), "paused": Q(paused=True)}


def interval_label(minutes: int) -> str:
    return INTERVALS.get(minutes, f"Every {minutes:,} minutes")


class WatchForm(RefusesStale, SitemapForm):
    interval_minutes = forms.TypedChoiceField(label="Check", coerce=int)
    spending_cap = forms.DecimalField(
        min_value=0,
        max_digits=15,
        decimal_places=2,
        help_text="In credits. URLs beyond it wait until the cap renews or you raise it.",
    )
    cap_period = forms.ChoiceField(
        label="The cap renews", choices=[(period, f"Every {period}") for period in CapPeriod.values]
    )
    submit_changed = forms.BooleanField(
        label="Submit changed URLs as well as new ones",
        required=False,
        help_text="A URL has changed when the sitemap gives it a later date.",
    )
    submit_existing = forms.BooleanField(
        label="Submit the URLs that it lists today",
        required=False,
        help_text="Otherwise the first check only notes them, and costs nothing.",
    )
    engines = EnginesField()
    check_pages = forms.BooleanField(
        label="Check pages first",
        required=False,
        help_text="Missing, redirected, noindex, blocked and non-canonical pages are refunded.",
    )

    def __init__(self, data: Any, watch: Watch) -> None:
        initial = {name: getattr(watch, name) for name in self.base_fields.keys() - {SEEN}}
        initial["engines"] = engines.names(watch.engines)
        super().__init__(data, initial=initial | {"spending_cap": as_decimal(watch.spending_cap)})
        offer_engines(self, watch.account_id)
        interval: Any = self.fields["interval_minutes"]
        interval.choices = [
            (n, interval_label(n)) for n in sorted({*INTERVALS, watch.interval_minutes})
        ]
        if watch.pk:
            del self.fields["url"], self.fields["submit_existing"]

    @property
    def settings(self) -> dict[str, Any]:
        return self.cleaned_data | {
            "spending_cap": parse_credits(self.cleaned_data["spending_cap"])
        }


@page
def watches(request: PageRequest) -> HttpResponse:
    every = control.watches_of(request.account.pk)
    show = request.GET.get("show", "")
    search = request.GET.get("q", "").replace("\0", "").strip()[:200]
    found = every.filter(
        FILTERS.get(show, Q()), Q(name__icontains=search) | Q(url__icontains=search)
    )
    rows = paginate(request, found)
    context = {
        "page": rows,
        "rows": [(watch, sending.spent(watch)) for watch in rows],
        "any_watch": bool(rows) or every.exists(),
        "show": show,
        "search": search,
    }
    return render(request, "dashboard/watches/list.html", context)


@form_page
def add(request: PageRequest) -> HttpResponse:
    form = WatchForm(
        request.POST or None, Watch(account=request.account, url=request.GET.get("url", ""))
    )
    if form.is_valid():
        with refusals_to(form):
            return redirect("watch", control.create(request.account.pk, **form.settings).pk)
    return render(request, "dashboard/watches/form.html", {"form": form})


@form_page
def edit(request: PageRequest, watch_id: int) -> HttpResponse:
    watch = control.find(request.account.pk, watch_id)
    form = WatchForm(request.POST or None, watch)
    if form.is_valid():
        with refusals_to(form):
            control.change(watch, **form.settings)
            messages.success(request, "The watch is saved.")
            return redirect("watch", watch.pk)
    return render(request, "dashboard/watches/form.html", {"form": form, "watch": watch})


@page
def detail(request: PageRequest, watch_id: int) -> HttpResponse:
    watch = control.find(request.account.pk, watch_id)
    context = {
        "watch": watch,
        "live": watch.checking,
        "interval": interval_label(watch.interval_minutes),
        "spent": sending.spent(watch),
        "renews_at": sending.period_end(watch.cap_period),
        "rounds": paginate(request, watch.rounds.prefetch_related("batches"), 20),
    }
    return render(request, "dashboard/watches/detail.html", context)


@page
def held(request: PageRequest, watch_id: int) -> HttpResponseBase:
    watch = control.find(request.account.pk, watch_id)
    if exports.kind_in(request.GET):
        return HELD.respond(Request(request), sending.held_urls(watch))
    context = {"watch": watch, "rows": paginate(request, sending.held_urls(watch))}
    return render(request, "dashboard/watches/held.html", context)


@action
def check(request: PageRequest, watch_id: int) -> HttpResponse:
    control.check_now(control.find(request.account.pk, watch_id))
    return redirect("watch", watch_id)


@action
def set_paused(request: PageRequest, watch_id: int, paused: bool) -> HttpResponse:
    control.change(control.find(request.account.pk, watch_id), paused=paused)
    messages.success(request, f"The watch is {'paused' if paused else 'running again'}.")
    return back(request)


@action
def dismiss(request: PageRequest, watch_id: int) -> HttpResponse:
    count = control.dismiss_held(control.find(request.account.pk, watch_id))
    messages.success(request, f"Dropped {count:,} held-back URL{'' if count == 1 else 's'}.")
    return redirect("watch", watch_id)


@action
def delete(request: PageRequest, watch_id: int) -> HttpResponse:
    control.delete(control.find(request.account.pk, watch_id))
    messages.success(request, "The watch is deleted.")
    return redirect("watches")


urlpatterns = [
    path("watches", watches, name="watches"),
    path("watches/new", add, name="watch-add"),
    path("watches/<id:watch_id>", detail, name="watch"),
    path("watches/<id:watch_id>/edit", edit, name="watch-edit"),
    path("watches/<id:watch_id>/held", held, name="watch-held"),
    path("watches/<id:watch_id>/check", check, name="watch-check"),
    path("watches/<id:watch_id>/pause", set_paused, {"paused": True}, name="watch-pause"),
    path("watches/<id:watch_id>/resume", set_paused, {"paused": False}, name="watch-resume"),
    path("watches/<id:watch_id>/dismiss", dismiss, name="watch-dismiss"),
    path("watches/<id:watch_id>/delete", delete, name="watch-delete"),
]
