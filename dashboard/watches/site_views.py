"""A site's monitoring and its autopilot."""

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path

from accounts.access.principals import Scope
from accounts.access.visibility import find
from dashboard.shared.access import PageRequest, action, back, form_page, page, refusals_to
from dashboard.shared.paging import paginate
from dashboard.watches import queue
from dashboard.watches.forms import AutopilotForm, MonitoringForm
from providers.connections import sites
from sites.models import Site
from watches import control, monitoring
from watches.models import Round, Watch


def _site(request: PageRequest, site_id: int) -> Site:
    return find(request.principal, Site, pk=site_id)


def _order(request: PageRequest, site_id: int) -> Watch:
    return monitoring.of(_site(request, site_id))


@form_page(Scope.SITES, to_read=Scope.READ)
def detail(request: PageRequest, site_id: int) -> HttpResponse:
    site = _site(request, site_id)
    watch = monitoring.of(site)
    form = MonitoringForm(request.POST or None, watch)
    if form.is_valid():
        with refusals_to(form):
            monitoring.change(site, **form.cleaned_data)
            messages.success(request, "The monitoring is saved.")
            return redirect("site-monitoring", site.pk)
    rounds = Round.objects.filter(watch=watch.pk or 0).prefetch_related("batches")
    context = {"site": site, "watch": watch, "form": form, "rounds": paginate(request, rounds, 20)}
    return render(request, "dashboard/watches/monitoring.html", context)


@form_page(Scope.SUBMIT)
def autopilot(request: PageRequest, site_id: int) -> HttpResponse:
    site = _site(request, site_id)
    form = AutopilotForm(request.POST or None, monitoring.of(site))
    if form.is_valid():
        with refusals_to(form):
            watch = monitoring.set_autopilot(site, **form.cleaned_data)
            messages.success(request, f"The autopilot is {'on' if watch.sends else 'off'}.")
            return redirect("site", site.pk)
    return render(request, "dashboard/watches/autopilot.html", {"site": site, "form": form})


@page(Scope.READ)
def held(request: PageRequest, site_id: int) -> HttpResponseBase:
    return queue.held_page(request, _order(request, site_id))


@action(Scope.SITES)
def switch(request: PageRequest, site_id: int, on: bool) -> HttpResponse:
    sites.change(_site(request, site_id), monitor=on)
    messages.success(request, f"Monitoring is {'on' if on else 'off'}.")
    return back(request)


@action(Scope.SITES)
def check(request: PageRequest, site_id: int) -> HttpResponse:
    control.check_now(monitoring.running(_site(request, site_id)))
    return back(request)


@action(Scope.SUBMIT)
def release(request: PageRequest, site_id: int) -> HttpResponse:
    return queue.release(request, monitoring.running(_site(request, site_id)))


@action(Scope.SUBMIT)
def drop(request: PageRequest, site_id: int) -> HttpResponse:
    return queue.dropped(request, control.drop_jump(_order(request, site_id)))


@action(Scope.SUBMIT)
def dismiss(request: PageRequest, site_id: int) -> HttpResponse:
    return queue.dropped(request, control.dismiss_held(_order(request, site_id)))


urlpatterns = [
    path("sites/<id:site_id>/monitoring", detail, name="site-monitoring"),
    path("sites/<id:site_id>/monitoring/on", switch, {"on": True}, name="site-monitoring-on"),
    path("sites/<id:site_id>/monitoring/off", switch, {"on": False}, name="site-monitoring-off"),
    path("sites/<id:site_id>/monitoring/check", check, name="site-monitoring-check"),
    path("sites/<id:site_id>/autopilot", autopilot, name="autopilot"),
    path("sites/<id:site_id>/autopilot/held", held, name="autopilot-held"),
    path("sites/<id:site_id>/autopilot/release", release, name="autopilot-release"),
    path("sites/<id:site_id>/autopilot/drop", drop, name="autopilot-drop"),
    path("sites/<id:site_id>/autopilot/dismiss", dismiss, name="autopilot-dismiss"),
]
