"""Changing, cancelling and resubmitting a batch."""

from django.http import HttpResponse
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.access.visibility import find, find_own
from accounts.api.authentication import KeyedView
from accounts.api.on_behalf import SUBMIT_FOR_CUSTOMER, own_body
from core.api.operations import Section
from core.api.responses import success
from core.api.shapes import Credits, Shape, given, shown
from submissions import control
from submissions.api import shapes
from submissions.api.choices import BatchChange, Choices, order_fields
from submissions.api.dry_run import DryRun, dry_run_json
from submissions.api.parsing import choices_from
from submissions.models import Batch
from submissions.reports import batches, index_share

operation = Section("Batches")


class Cancellation(Shape):
    cancelled_count: int = shown("By this call.")
    refunded: Credits = shown("By this call.")
    batch: shapes.Batch = shown(spell=shapes.in_full)


class Resubmission(Choices):
    include_cancelled: bool = given()
    not_indexed: bool = given("Send the URLs found not indexed since, in place of the failed.")


class BatchIndex(Shape):
    indexed: int
    not_indexed: int = shown("Found so since they were sent.")
    unknown: int
    percent: int | None = shown("Indexed, of those with a known status.")


class BatchIndexView(KeyedView):
    @needs(Scope.READ)
    @operation("get_batch_index", BatchIndex)
    def get(self, request: Request, batch_id: int) -> HttpResponse:
        """Count how many of a batch's successful URLs are indexed."""
        return self.answer(index_share.of(find(self.principal, Batch, pk=batch_id)))


class BatchChangeView(KeyedView):
    @needs(Scope.SUBMIT)
    @operation("change_batch", shapes.Batch, body=BatchChange)
    def patch(self, request: Request, batch_id: int) -> HttpResponse:
        """Rename a batch, or change the pace of its waiting URLs."""
        changes = order_fields(self.given())
        control.change(
            find(self.principal, Batch, pk=batch_id), self.principal.account(), **changes
        )
        return success(shapes.in_full(batches.summary(self.principal, batch_id)))


class CancelView(KeyedView):
    @needs(Scope.SUBMIT)
    @operation("cancel_batch", Cancellation)
    def post(self, request: Request, batch_id: int) -> HttpResponse:
        """Cancel and refund a batch's waiting URLs.

        URLs that a provider has, or is being handed, go on. Repeating the call is safe.
        """
        batch = find(self.principal, Batch, pk=batch_id)
        count, refunded = control.cancel(batch, self.principal.account())
        now = batches.summary(self.principal, batch_id)
        return self.answer(cancelled_count=count, refunded=refunded, batch=now)


class ResubmitView(KeyedView):
    @needs(Scope.SUBMIT)
    @operation("resubmit_batch", {201: shapes.Receipt, 200: DryRun}, 402, body=Resubmission)
    def post(self, request: Request, batch_id: int) -> HttpResponse:
        """Submit a batch's failed URLs again, as a new batch.

        Each row is resubmitted at most once, so repeating the call never charges twice.
        """
        body = own_body(request, self.principal.account_id, SUBMIT_FOR_CUSTOMER, optional=True)
        choices, dry_run = choices_from(request, body, Resubmission)
        batch = find_own(self.principal, Batch, pk=batch_id)
        if dry_run:
            return success(dry_run_json(self.principal, control.resubmission(batch, **choices)[0]))
        return self.answer(control.resubmit(batch, key_id=self.principal.key_id, **choices))
