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
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.access.visibility import find, find_own, visible
from accounts.api.authentication import KeyedView
from accounts.api.on_behalf import own_body, refuse_other_account
from core.api import budget
from core.api.body import body_chunks
from core.api.listings import Listing
from core.api.operations import IDEMPOTENT, Section
from core.api.params import idempotency_key
from core.errors import MalformedRequest, PayloadTooLarge, Refusal
from imports import checking, control, describing
from imports.api import shapes
from imports.api.shapes import SitemapImport
from imports.models import Import
from imports.sources import sitemaps, uploads

operation = Section("Imports")

UPLOAD = {"application/octet-stream": OpenApiTypes.BINARY, "multipart/form-data": shapes.UploadForm}
UPLOAD_PARAMETERS = [
    IDEMPOTENT,
    OpenApiParameter("filename", str),
    OpenApiParameter("name", str, description="For its batches; the file's, if left out."),
    OpenApiParameter("column", str, many=True, description="A number, a name or `all`."),
]


class ImportingView(KeyedView):
    def fresh(self, import_id: int) -> Import:
        job = describing.fresh(import_id)
        vars(job)["asking_key_id"] = self.principal.key_id
        return job


class ImportsView(ImportingView):
    @needs(Scope.READ)
    @operation("list_imports", Listing("imports", describing.ImportSummary, shapes.ImportFilter))
    def get(self, request: Request) -> HttpResponseBase:
        """List imports."""
        jobs = describing.with_progress(visible(self.principal, Import))
        return self.listed(jobs)

    @needs(Scope.SUBMIT)
    @operation(
        "upload_import", shapes.Import, 202, 200, 409, body=UPLOAD, parameters=UPLOAD_PARAMETERS
    )
    def post(self, request: Request) -> HttpResponseBase:
        """Upload a file of URLs.

        The body is the file, or a form that holds it: TXT, CSV, TSV, XLSX, a sitemap, ZIP or gzip,
        up to 100 MB and 1,000,000 URLs. A worker reads it into a preview. Nothing is charged until
        that is confirmed.
        """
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
                hosts=self.principal.hosts,
            )
        return self.answer(self.fresh(job.pk), 202 if is_new else 200)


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


class SitemapView(ImportingView):
    @needs(Scope.SUBMIT)
    @operation(
        "import_sitemap", shapes.Import, 202, 200, 409, body=SitemapImport, parameters=[IDEMPOTENT]
    )
    def post(self, request: Request) -> HttpResponseBase:
        """Import a sitemap or feed by its address.

        A bare site is read through its robots.txt. A worker reads it into a preview. Nothing is
        charged until that is confirmed.
        """
        key = idempotency_key(request)
        values = self.given(own_body(request, self.principal.account_id))
        job, is_new = sitemaps.begin(
            self.principal.account_id, **values, key=key, hosts=self.principal.hosts
        )
        return self.answer(self.fresh(job.pk), 202 if is_new else 200)


class ImportView(ImportingView):
    @needs(Scope.READ)
    @operation("get_import", shapes.Import)
    def get(self, request: Request, import_id: int) -> HttpResponseBase:
        """Read an import's preview and progress."""
        return self.answer(self.fresh(find(self.principal, Import, pk=import_id).pk))


class ColumnsView(ImportingView):
    @needs(Scope.SUBMIT)
    @operation("choose_import_columns", shapes.Import, 409, body=shapes.ColumnChoice)
    def post(self, request: Request, import_id: int) -> HttpResponseBase:
        """Choose the columns to import."""
        find_own(self.principal, Import, pk=import_id)
        uploads.choose_columns(import_id, self.given()["columns"])
        return self.answer(self.fresh(import_id))


class ReviewView(ImportingView):
    @needs(Scope.SUBMIT)
    @operation("review_import", shapes.Import, 409, body=shapes.Review, strict=True)
    def post(self, request: Request, import_id: int) -> HttpResponseBase:
        """Check an import's pages before paying, or put unindexable ones back.

        The preview is made anew. Ask for the import until it is READY again.
        """
        find_own(self.principal, Import, pk=import_id)
        checking.review(import_id, **self.given())
        return self.answer(self.fresh(import_id))


class ConfirmView(ImportingView):
    @needs(Scope.SUBMIT)
    @operation("confirm_import", shapes.Import, 402, 409, body=shapes.Confirmation, strict=True)
    def post(self, request: Request, import_id: int) -> HttpResponseBase:
        """Pay for an import and queue it.

        Charges the preview's whole cost, or nothing. A repeat charges nothing.
        """
        find_own(self.principal, Import, pk=import_id)
        # Strict, or a misspelt `spread_days` would send everything today.
        control.confirm(import_id, key_id=self.principal.key_id, **self.given())
        return self.answer(self.fresh(import_id))


class CancelView(ImportingView):
    @needs(Scope.SUBMIT)
    @operation("cancel_import", shapes.Import, 409)
    def post(self, request: Request, import_id: int) -> HttpResponseBase:
        """Cancel an import.

        Drops a preview, or refunds every URL that has not been sent yet.
        """
        find(self.principal, Import, pk=import_id)
        control.cancel(import_id, self.principal.account())
        return self.answer(self.fresh(import_id))


class BatchesView(ImportingView):
    @needs(Scope.READ)
    @operation("list_import_batches", Listing("batches", shapes.ImportBatch))
    def get(self, request: Request, import_id: int) -> HttpResponseBase:
        """List an import's batches."""
        return self.listed(find(self.principal, Import, pk=import_id).batches.all())


urlpatterns = [
    path("imports", ImportsView.as_view()),
    path("imports/sitemap", SitemapView.as_view()),
    path("imports/<id:import_id>", ImportView.as_view()),
    path("imports/<id:import_id>/columns", ColumnsView.as_view()),
    path("imports/<id:import_id>/review", ReviewView.as_view()),
    path("imports/<id:import_id>/confirm", ConfirmView.as_view()),
    path("imports/<id:import_id>/cancel", CancelView.as_view()),
    path("imports/<id:import_id>/batches", BatchesView.as_view()),
]
