"""What a watch's and an autopilot's pages share: the URLs held back, and a jump."""

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.template.defaultfilters import pluralize

from core import exports
from core.errors import Refusal
from dashboard.shared.access import PageRequest, back
from dashboard.shared.paging import paginate
from dashboard.watches.forms import ReleaseForm
from watches import control
from watches.api import HELD
from watches.models import Watch
from watches.queue import entries


def held_page(request: PageRequest, watch: Watch) -> HttpResponseBase:
    if kind := exports.kind_in(request.GET):
        return HELD.export(kind, entries.held(watch))
    context = {"watch": watch, "site": watch.site, "rows": paginate(request, entries.held(watch))}
    return render(request, "dashboard/watches/held.html", context)


def release(request: PageRequest, watch: Watch) -> HttpResponse:
    if not (form := ReleaseForm(request.POST)).is_valid():
        raise Refusal("The number of URLs to release is not valid. Reload the page.")
    count = control.release_jump(watch, **form.cleaned_data)
    messages.success(request, f"Released {count:,} URL{pluralize(count)}.")
    return back(request)


def dropped(request: PageRequest, count: int) -> HttpResponse:
    messages.success(request, f"Dropped {count:,} held-back URL{pluralize(count)}.")
    return back(request)
