import uuid
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone

from accounts.access.principals import Scope
from accounts.access.visibility import find, find_own, visible
from dashboard.imports.forms import ConfirmForm, UploadForm
from dashboard.shared.access import (
    PageRequest,
    action,
    form_page,
    page,
    refusals_to,
)
from dashboard.shared.forms import offer_engines
from dashboard.shared.paging import paginate
from imports import checking, control, describing
from imports.models import RUNNING, UNCONFIRMED, Import, State
from imports.sources import uploads
from submissions.queue import pacing

TONES = {
    State.NEEDS_COLUMNS: "warn",
    State.READY: "warn",
    State.FINISHED: "good",
    State.FAILED: "bad",
    State.CANCELLED: "other",
    State.EXPIRED: "other",
}
MOVING = (State.UPLOADING, State.READING, State.CHECKING, *RUNNING)


def _row(job: Import) -> dict[str, Any]:
    return {
        "job": job,
        "progress": describing.progress(job),
        "tone": TONES.get(State(job.state), "busy"),
        "live": job.state in MOVING,
    }


@page(Scope.READ)
def imports(request: PageRequest) -> HttpResponse:
    jobs = visible(request.principal, Import).select_related("account")
    jobs = jobs.defer("columns", "reasons", "sample", "warnings")
    found = paginate(request, describing.with_progress(jobs))
    rows = list(map(_row, found))
    context = {"page": found, "rows": rows, "live": any(row["live"] for row in rows)}
    return render(request, "dashboard/imports/list.html", context)


@form_page(Scope.SUBMIT)
def upload(request: PageRequest) -> HttpResponse:
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    if form.is_valid():
        file, name, key = (form.cleaned_data[field] for field in ("file", "name", "key"))
        # A form that the back button brought up again may hold another file.
        key = key and uuid.uuid5(uuid.NAMESPACE_OID, ascii((key, file.name, file.size, name))).hex
        with refusals_to(form):
            job, _ = uploads.receive(
                request.account.pk, file.chunks(), file.name, name=name, key=key
            )
            return redirect("import", job.pk)
    return render(request, "dashboard/imports/upload.html", {"form": form})


@page(Scope.READ)
def show(request: PageRequest, import_id: int) -> HttpResponse:
    return _show(request, import_id, ConfirmForm())


def _show(request: PageRequest, import_id: int, form: ConfirmForm) -> HttpResponse:
    jobs = describing.with_progress(Import.objects.select_related("account"))
    job = find(request.principal, jobs, pk=import_id)
    own = job.account_id == request.account.pk
    refusal = None
    if own and job.state == State.READY:
        offer_engines(form, job.account_id)
        # Engines that were ticked can cost more than the preview said.
        named = getattr(form, "cleaned_data", {}).get("engines") or 0
        refusal = control.foreseen_refusal(job)
        job.unit_price = control.unit_price(job, named)
    context = _row(job) | {
        "own": own,
        "left_out": job.entries - job.accepted + job.stand_ins,
        "stoppable": job.state in (*UNCONFIRMED, State.QUEUEING, State.QUEUED),
        "form": form,
        "refusal": refusal and refusal.message,
        "schedule": job.spread_days > 1 and pacing.schedule(job.batches, timezone.now()),
        "batches": paginate(request, job.batches.all(), 20),
    }
    return render(request, "dashboard/imports/detail.html", context)


@action(Scope.SUBMIT)
def confirm(request: PageRequest, import_id: int) -> HttpResponse:
    job = find_own(request.principal, Import, pk=import_id)
    form = ConfirmForm(request.POST)
    if form.is_valid():
        with refusals_to(form):
            is_new = control.confirm(job.pk, **form.cleaned_data)
            job.refresh_from_db()
            if is_new and job.is_paid:
                messages.success(request, "The import is paid for and on its way.")
            return redirect("import", job.pk)
    job.refresh_from_db()
    if job.state == State.READY:
        return _show(request, job.pk, form)
    for error in form.non_field_errors():  # Its page has no form any more.
        messages.error(request, str(error))
    return redirect("import", job.pk)


@action(Scope.SUBMIT)
def choose_columns(request: PageRequest, import_id: int) -> HttpResponse:
    job = find_own(request.principal, Import, pk=import_id)
    uploads.choose_columns(job.pk, request.POST.getlist("columns"))
    return redirect("import", job.pk)


@action(Scope.SUBMIT)
def review(request: PageRequest, import_id: int) -> HttpResponse:
    job, wish = find_own(request.principal, Import, pk=import_id), request.POST.get("wish")
    checking.review(job.pk, check_pages=wish == "check", keep_unindexable=wish == "keep")
    return redirect("import", job.pk)


@action(Scope.SUBMIT)
def cancel(request: PageRequest, import_id: int) -> HttpResponse:
    control.cancel(find(request.principal, Import, pk=import_id).pk, request.actor)
    return redirect("import", import_id)


urlpatterns = [
    path("imports", imports, name="imports"),
    path("imports/upload", upload, name="import-upload"),
    path("imports/<id:import_id>", show, name="import"),
    path("imports/<id:import_id>/columns", choose_columns, name="import-columns"),
    path("imports/<id:import_id>/review", review, name="import-review"),
    path("imports/<id:import_id>/confirm", confirm, name="import-confirm"),
    path("imports/<id:import_id>/cancel", cancel, name="import-cancel"),
]
