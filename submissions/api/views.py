from collections.abc import Callable
from functools import partial

from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from accounts import resellers
from accounts.access.principals import Principal, Scope, needs
from accounts.api.authentication import KeyedView
from accounts.api.on_behalf import SUBMIT_FOR_CUSTOMER, own_body
from core.api import params
from core.api.lists import EXPORT_ANSWERS, FORMAT_PARAMETER, export_format
from core.api.responses import success
from core.api.schema import IDEMPOTENCY_HEADER, INCLUDE_DETAILS, answers, either
from core.errors import Refusal
from submissions import intake
from submissions.api import schema
from submissions.api.control import BatchChangeView
from submissions.api.dry_run import DryRunSerializer, dry_run_json
from submissions.api.parsing import Page, choices_from, order_from, status_filter
from submissions.api.rendering import batch_json, receipt_json, rows_json
from submissions.ordering import for_customer
from submissions.ordering.orders import NotStored, Order, Receipt
from submissions.reports import batches, export, listing
from submissions.reports.search import Search

ORDER_ANSWERS = answers({201: schema.ReceiptSerializer}, 400, 402, 409, 413, 422) | {
    200: either("ReplayOrDryRun", schema.ReceiptSerializer, DryRunSerializer)
}


class OrderView(KeyedView):
    def answer_order(
        self, request: Request, payer: Principal, submit: Callable[[Order], Receipt]
    ) -> HttpResponseBase:
        key = params.idempotency_key(request)
        body = own_body(request, payer.account_id, SUBMIT_FOR_CUSTOMER)
        choices, dry_run = choices_from(request, body)
        order = order_from(body, key, **choices)
        if dry_run:
            return success(dry_run_json(payer, order))
        receipt = submit(order)
        return success(receipt_json(receipt), 200 if receipt.replayed else 201)

    def fault(self) -> Refusal:
        if self.request.method == "POST":
            return NotStored("The batch could not be stored. Retry with the same Idempotency-Key.")
        return super().fault()


@extend_schema(tags=["Submissions"])
class SubmissionsView(OrderView):
    checks_query = False

    @needs(Scope.READ)
    @extend_schema(
        operation_id="list_submissions",
        summary="List submissions, newest first",
        parameters=[schema.STATUS_PARAMETER, *schema.PAGE_PARAMETERS, FORMAT_PARAMETER],
        responses=answers({200: schema.SubmissionPageSerializer}, 422) | EXPORT_ANSWERS,
    )
    def get(self, request: Request) -> HttpResponseBase:
        """A reseller's key lists its customers' submissions too."""
        if kind := export_format(request):
            return export.download(Search(self.principal, status_filter(request)), kind)
        page = Page.of(request)
        rows, total = listing.newest(self.principal, status_filter(request), page.offset, page.size)
        shown = rows_json(rows, params.wants_details(request))
        return success({"submissions": shown, "pagination": page.as_json(total)})

    @needs(Scope.SUBMIT)
    @extend_schema(
        operation_id="submit_urls",
        summary="Submit URLs",
        parameters=[IDEMPOTENCY_HEADER],
        request=schema.NewBatchSerializer,
        responses=ORDER_ANSWERS,
    )
    def post(self, request: Request) -> HttpResponseBase:
        """Charges for the new, valid URLs and queues them as one batch. A replay answers 200."""
        return self.answer_order(
            request, self.principal, partial(intake.submit, self.principal.account_id)
        )


class CustomerSubmissionsView(OrderView):
    @needs(Scope.SUBMIT, reseller=True)
    @extend_schema(
        operation_id="submit_urls_for_customer",
        summary="Submit URLs for a customer",
        tags=["Resellers"],
        parameters=[IDEMPOTENCY_HEADER],
        request=schema.NewBatchSerializer,
        responses=ORDER_ANSWERS | answers({}, 404),
    )
    def post(self, request: Request, customer_id: int) -> HttpResponseBase:
        """As if the customer had sent it: the batch, the charge and the Idempotency-Key are its."""
        customer = resellers.find_customer(self.principal.account_id, customer_id)
        return self.answer_order(
            request, Principal.of(customer), partial(for_customer.submit, customer)
        )


class SubmissionView(KeyedView):
    checks_query = False

    @needs(Scope.READ)
    @extend_schema(
        operation_id="get_submission",
        summary="Read one submission",
        tags=["Submissions"],
        parameters=[INCLUDE_DETAILS],
        responses=answers({200: schema.SubmissionSerializer}, 404),
    )
    def get(self, request: Request, submission_id: int) -> HttpResponseBase:
        row = listing.one(self.principal, submission_id)
        return success(rows_json([row], params.wants_details(request))[0])


class BatchView(BatchChangeView):
    checks_query = False

    @needs(Scope.READ)
    @extend_schema(
        operation_id="get_batch",
        summary="Read a batch's summary",
        tags=["Batches"],
        parameters=[INCLUDE_DETAILS],
        responses=answers({200: schema.BatchSerializer}, 404),
    )
    def get(self, request: Request, batch_id: int) -> HttpResponseBase:
        """The summary stays readable after the batch's submissions are purged."""
        batch = batches.summary(self.principal, batch_id)
        return success(batch_json(batch, params.wants_details(request)))


class BatchSubmissionsView(KeyedView):
    checks_query = False

    @needs(Scope.READ)
    @extend_schema(
        operation_id="list_batch_submissions",
        summary="List a batch's submissions, oldest first",
        tags=["Batches"],
        parameters=[*schema.PAGE_PARAMETERS, FORMAT_PARAMETER],
        responses=answers({200: schema.BatchPageSerializer}, 404, 422) | EXPORT_ANSWERS,
    )
    def get(self, request: Request, batch_id: int) -> HttpResponseBase:
        batch, page = batches.summary(self.principal, batch_id), Page.of(request)
        if kind := export_format(request):
            rows_of_batch = Search(self.principal, within=batch.row_ids)
            return export.download(rows_of_batch, kind, f"batch-{batch.id}")
        rows = listing.of_batch(batch, page.offset, page.size)
        return success(
            {
                "batch_id": batch.id,
                "submissions": rows_json(rows, params.wants_details(request)),
                "pagination": page.as_json(batch.total - batch.purged),
            }
        )
