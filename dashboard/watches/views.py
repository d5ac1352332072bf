from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path

from accounts.access.principals import Scope
from accounts.access.visibility import find, visible
from core import exports, periods
from dashboard.shared.access import PageRequest, action, back, form_page, page, refusals_to
from dashboard.shared.paging import paginate
from dashboard.watches import queue, site_views
from dashboard.watches.forms import WatchForm, interval_label
from watches import control, sending
from watches.api import LEFT_OUT
from watches.models import Stage, Watch
from watches.queue import entries

FILTERS = {
    "failing": ~Q(error="", send_error=""),
    "holding": Q(held__gt=0),
    "paused": Q(paused=True),
}


@page(Scope.READ)
def watches(request: PageRequest) -> HttpResponse:
    every = visible(request.principal, Watch).select_related("account")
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


@form_page(Scope.SUBMIT)
def add(request: PageRequest) -> HttpResponse:
    form = WatchForm(
        request.POST or None, Watch(account=request.account, url=request.GET.get("url", ""))
    )
    if form.is_valid():
        with refusals_to(form):
            return redirect("watch", control.create(request.account.pk, **form.cleaned_data).pk)
    return render(request, "dashboard/watches/form.html", {"form": form})


@form_page(Scope.SUBMIT)
def edit(request: PageRequest, watch_id: int) -> HttpResponse:
    watch = find(request.principal, Watch, pk=watch_id)
    form = WatchForm(request.POST or None, watch)
    if form.is_valid():
        with refusals_to(form):
            control.change(watch, **form.cleaned_data)
            messages.success(request, "The watch is saved.")
            return redirect("watch", watch.pk)
    return render(request, "dashboard/watches/form.html", {"form": form, "watch": watch})


@page(Scope.READ)
def detail(request: PageRequest, watch_id: int) -> HttpResponse:
    watch = find(request.principal, Watch, pk=watch_id)
    context = {
        "watch": watch,
        "live": watch.checking,
        "interval": interval_label(watch.interval_minutes),
        "left_out": entries.at(watch, Stage.LEFT_OUT).count(),
        "spent": sending.spent(watch),
        "renews_at": periods.end(watch.cap_period),
        "rounds": paginate(request, watch.rounds.prefetch_related("batches"), 20),
    }
    return render(request, "dashboard/watches/detail.html", context)


@page(Scope.READ)
def held(request: PageRequest, watch_id: int) -> HttpResponseBase:
    return queue.held_page(request, find(request.principal, Watch, pk=watch_id))


@page(Scope.READ)
def left_out(request: PageRequest, watch_id: int) -> HttpResponseBase:
    watch = find(request.principal, Watch, pk=watch_id)
    rows = entries.at(watch, Stage.LEFT_OUT)
    if kind := exports.kind_in(request.GET):
        return LEFT_OUT.export(kind, rows)
    context = {"watch": watch, "rows": paginate(request, rows)}
    return render(request, "dashboard/watches/left_out.html", context)


@action(Scope.SUBMIT)
def release(request: PageRequest, watch_id: int) -> HttpResponse:
    return queue.release(request, find(request.principal, Watch, pk=watch_id))


@action(Scope.SUBMIT)
def drop(request: PageRequest, watch_id: int) -> HttpResponse:
    return queue.dropped(request, control.drop_jump(find(request.principal, Watch, pk=watch_id)))


@action(Scope.SUBMIT)
def check(request: PageRequest, watch_id: int) -> HttpResponse:
    control.check_now(find(request.principal, Watch, pk=watch_id))
    return redirect("watch", watch_id)


@action(Scope.SUBMIT)
def set_paused(request: PageRequest, watch_id: int, paused: bool) -> HttpResponse:
    control.change(find(request.principal, Watch, pk=watch_id), paused=paused)
    messages.success(request, f"The watch is {'paused' if paused else 'running again'}.")
    return back(request)


@action(Scope.SUBMIT)
def dismiss(request: PageRequest, watch_id: int) -> HttpResponse:
    return queue.dropped(request, control.dismiss_held(find(request.principal, Watch, pk=watch_id)))


@action(Scope.SUBMIT)
def delete(request: PageRequest, watch_id: int) -> HttpResponse:
    control.delete(find(request.principal, Watch, pk=watch_id))
    messages.success(request, "The watch is deleted.")
    return redirect("watches")


urlpatterns = [
    *site_views.urlpatterns,
    path("watches", watches, name="watches"),
    path("watches/new", add, name="watch-add"),
    path("watches/<id:watch_id>", detail, name="watch"),
    path("watches/<id:watch_id>/edit", edit, name="watch-edit"),
    path("watches/<id:watch_id>/held", held, name="watch-held"),
    path("watches/<id:watch_id>/left-out", left_out, name="watch-left-out"),
    path("watches/<id:watch_id>/release", release, name="watch-release"),
    path("watches/<id:watch_id>/drop", drop, name="watch-drop"),
    path("watches/<id:watch_id>/check", check, name="watch-check"),
    path("watches/<id:watch_id>/pause", set_paused, {"paused": True}, name="watch-pause"),
    path("watches/<id:watch_id>/resume", set_paused, {"paused": False}, name="watch-resume"),
    path("watches/<id:watch_id>/dismiss", dismiss, name="watch-dismiss"),
    path("watches/<id:watch_id>/delete", delete, name="watch-delete"),
]
