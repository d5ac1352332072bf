import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.core.files.uploadhandler import TemporaryFileUploadHandler
from django.http import HttpResponseBase, QueryDict
from django.http.multipartparser import MultiPartParser, MultiPartParserError
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.access.visibility import find, find_own, visible
from accounts.api.authentication import KeyedView
from accounts.api.on_behalf import own_body, refuse_other_account
from core.api import budget
from core.api.body import body_chunks, json_object
from core.api.lists import LIST_PARAMETERS, Listing
from core.api.params import idempotency_key
from core.api.responses import success
from core.api.schema import IDEMPOTENCY_HEADER, answers
from core.api.views import validated, validated_changes
from core.errors import MalformedRequest, PayloadTooLarge, Refusal
from imports import control, describing
from imports.api import shapes
from imports.api.shapes import ImportSerializer
from imports.models import Import, State
from imports.sources import sitemaps, uploads

TAGS = ["Imports"]

IMPORTS = Listing("imports", shapes.ImportSummarySerializer, describing.summary)
BATCHES = Listing("batches", shapes.ImportBatchSerializer, describing.batch_summary)


class ImportsView(KeyedView):
    @needs(Scope.READ)
    @extend_schema(
        operation_id="list_imports",
        summary="List imports",
        tags=TAGS,
        parameters=[shapes.ImportFilterSerializer, *LIST_PARAMETERS],
        responses=IMPORTS.answers(),
    )
    def get(self, request: Request) -> HttpResponseBase:
        given = {name: value for name, value in request.query_params.items() if value}
        filters = validated(shapes.ImportFilterSerializer, given)
        if "status" in filters:
            filters["state"] = filters.pop("status")
        jobs = describing.with_progress(visible(self.principal, Import).filter(**filters))
        return IMPORTS.respond(request, jobs)

    @needs(Scope.SUBMIT)
    @extend_schema(
        operation_id="upload_import",
        summary="Upload a file of URLs",
        description="The body is the file, or a form that holds it: TXT, CSV, TSV, XLSX, a sitemap,"
        " ZIP or gzip, up to 100 MB and 1,000,000 URLs. A worker reads it into a preview."
        " Nothing is charged until that is confirmed.",
        tags=TAGS,
        parameters=[
            IDEMPOTENCY_HEADER,
            OpenApiParameter("filename", str),
            OpenApiParameter("name", str, description="For its batches; the file's, if left out."),
            OpenApiParameter("column", str, many=True, description="A number, a name or `all`."),
        ],
        request={
            "application/octet-stream": OpenApiTypes.BINARY,
            "multipart/form-data": shapes.UploadFormSerializer,
        },
        responses=answers({200: ImportSerializer, 202: ImportSerializer}, 400, 409, 413, 422),
    )
    def post(self, request: Request) -> HttpResponseBase:
        key = idempotency_key(request)
        values = request.query_params.copy()
        with _uploaded(request, values) as content:
            refuse_other_account(values, self.principal.account_id)
            job, is_new = uploads.receive(
                self.principal.account_id,
                content,
                values.get("filename", ""),
                name=values.get("name", ""),
                columns=list(filter(None, values.getlist("column"))),
                key=key,
            )
        return answer(job.pk, 202 if is_new else 200)


@contextmanager
def _uploaded(request: Request, values: QueryDict) -> Iterator[Iterator[bytes]]:
    """The file's content. A form's other fields are added to `values`."""
    body = _body(request)
    if not request.META.get("CONTENT_TYPE", "").startswith("multipart/"):
        yield body
        return
    with budget.admitted(body) as spool:
        meta = {**request.META, "CONTENT_LENGTH": spool.seek(0, os.SEEK_END)}
        spool.seek(0)
        try:
            fields, files = MultiPartParser(meta, spool, [TemporaryFileUploadHandler()]).parse()
        except (MultiPartParserError, SuspiciousOperation, LookupError):
            raise MalformedRequest("The body is not a valid form.") from None
        found: list[Any] = [file for _, group in files.lists() for file in group]
        try:
            if len(found) != 1:
                raise Refusal("The form must hold one file. Zip several together.", field="file")
            for name, given in fields.lists():
                values.setlist(name, given)
            values.setdefault("filename", found[0].name)
            yield found[0].chunks()
        finally:
            for file in found:
                file.close()


def _body(request: Request) -> Iterator[bytes]:
    try:
        yield from body_chunks(request, uploads.MAX_FORM_BYTES)
    except PayloadTooLarge:
        raise PayloadTooLarge(uploads.TOO_LARGE) from None


def answer(import_id: int, status: int = 200) -> HttpResponseBase:
    job = describing.fresh(import_id)
    refusal = control.foreseen_refusal(job) if job.state == State.READY else None
    foreseen = refusal and {"code": refusal.code, "message": refusal.message}
    return success(describing.details(job) | {"refusal": foreseen}, status)


class SitemapView(KeyedView):
    @needs(Scope.SUBMIT)
    @extend_schema(
        operation_id="import_sitemap",
        summary="Import a sitemap or feed by its address",
        description="A bare site is read through its robots.txt. A worker reads it into a preview."
        " Nothing is charged until that is confirmed.",
        tags=TAGS,
        parameters=[IDEMPOTENCY_HEADER],
        request=shapes.SitemapImportSerializer,
        responses=answers({200: ImportSerializer, 202: ImportSerializer}, 400, 409, 413, 422),
    )
    def post(self, request: Request) -> HttpResponseBase:
        key = idempotency_key(request)
        given = validated(
            shapes.SitemapImportSerializer, own_body(request, self.principal.account_id)
        )
        job, is_new = sitemaps.begin(self.principal.account_id, **given, key=key)
        return answer(job.pk, 202 if is_new else 200)


class ImportView(KeyedView):
    @needs(Scope.READ)
    @extend_schema(
        operation_id="get_import",
        summary="Read an import's preview and progress",
        tags=TAGS,
        responses=answers({200: ImportSerializer}, 404),
    )
    def get(self, request: Request, import_id: int) -> HttpResponseBase:
        return answer(find(self.principal, Import, pk=import_id).pk)


class ColumnsView(KeyedView):
    @needs(Scope.SUBMIT)
    @extend_schema(
        operation_id="choose_import_columns",
        summary="Choose the columns to import",
        tags=TAGS,
        request=shapes.ColumnChoiceSerializer,
        responses=answers({200: ImportSerializer}, 400, 404, 409, 413, 422),
    )
    def post(self, request: Request, import_id: int) -> HttpResponseBase:
        find_own(self.principal, Import, pk=import_id)
        choice = validated(shapes.ColumnChoiceSerializer, json_object(request))
        uploads.choose_columns(import_id, choice["columns"])
        return answer(import_id)


class ConfirmView(KeyedView):
    @needs(Scope.SUBMIT)
    @extend_schema(
        operation_id="confirm_import",
        summary="Pay for an import and queue it",
        description="Charges the preview's whole cost, or nothing. A repeat charges nothing.",
        tags=TAGS,
        request=shapes.ConfirmationSerializer,
        responses=answers({200: ImportSerializer}, 400, 402, 404, 409, 413, 422),
    )
    def post(self, request: Request, import_id: int) -> HttpResponseBase:
        find_own(self.principal, Import, pk=import_id)
        # A misspelt `spread_days` must not send everything today.
        body = json_object(request, optional=True)
        control.confirm(import_id, **validated_changes(shapes.ConfirmationSerializer, body))
        return answer(import_id)


class CancelView(KeyedView):
    @needs(Scope.SUBMIT)
    @extend_schema(
        operation_id="cancel_import",
        summary="Cancel an import",
        description="Drops a preview, or refunds every URL that has not been sent yet.",
        tags=TAGS,
        request=None,
        responses=answers({200: ImportSerializer}, 404, 409),
    )
    def post(self, request: Request, import_id: int) -> HttpResponseBase:
        find(self.principal, Import, pk=import_id)
        control.cancel(import_id, self.principal.account())
        return answer(import_id)


class BatchesView(KeyedView):
    @needs(Scope.READ)
    @extend_schema(
        operation_id="list_import_batches",
        summary="List an import's batches",
        tags=TAGS,
        parameters=LIST_PARAMETERS,
        responses=BATCHES.answers(404),
    )
    def get(self, request: Request, import_id: int) -> HttpResponseBase:
        return BATCHES.respond(request, find(self.principal, Import, pk=import_id).batches)


urlpatterns = [
    path("imports", ImportsView.as_view()),
    path("imports/sitemap", SitemapView.as_view()),
    path("imports/<id:import_id>", ImportView.as_view()),
    path("imports/<id:import_id>/columns", ColumnsView.as_view()),
    path("imports/<id:import_id>/confirm", ConfirmView.as_view()),
    path("imports/<id:import_id>/cancel", CancelView.as_view()),
    path("imports/<id:import_id>/batches", BatchesView.as_view()),
]
