from collections.abc import Callable, Sequence
from functools import partial

from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from accounts import resellers
from accounts.access.principals import Principal, Scope, needs
from accounts.api.authentication import KeyedView
from accounts.api.on_behalf import SUBMIT_FOR_CUSTOMER, own_body
from core import exports
from core.api import params
from core.api.operations import DETAILS, FORMAT, IDEMPOTENT, Section
from core.api.responses import success
from core.api.shapes import Json
from core.errors import Refusal
from submissions import intake
from submissions.api import shapes
from submissions.api.choices import NewBatch
from submissions.api.control import BatchChangeView
from submissions.api.dry_run import DryRun, dry_run_json
from submissions.api.parsing import Page, choices_from, order_from, status_filter
from submissions.models import Status
from submissions.ordering import for_customer
from submissions.ordering.orders import NotStored, Receipt
from submissions.page_checks import ahead
from submissions.reports import batches, listing, rows
from submissions.reports.search import Search

operation, batch_operation = Section("Submissions"), Section("Batches")

ORDER_ANSWERS = {201: shapes.Receipt, 200: (shapes.Receipt, DryRun)}
STATUS = OpenApiParameter("status", str, enum=Status.names, description="In any case.")
NUMBERED = [
    OpenApiParameter("page", int, description="From 1 to 10,000; clamped."),
    OpenApiParameter("per_page", int, description="From 1 to 100; clamped. The default is 25."),
    DETAILS,
    FORMAT,
]


def rows_json(request: Request, found: Sequence[listing.Row]) -> list[Json]:
    if params.wants_details(request):
        return rows.SubmissionInFull.show_all(rows.detailed(found))
    return rows.Submission.show_all(found)


class OrderView(KeyedView):
    def answer_order(
        self, request: Request, payer: Principal, submit: Callable[..., Receipt]
    ) -> HttpResponseBase:
        key = params.idempotency_key(request)
        body = own_body(request, payer.account_id, SUBMIT_FOR_CUSTOMER)
        choices, dry_run = choices_from(request, body)
        order = order_from(body, key, **choices)
        if dry_run:
            return success(dry_run_json(payer, order))
        receipt = ahead.submit(payer.account_id, order, partial(submit, key_id=payer.key_id))
        return success(shapes.Receipt.show(receipt), 200 if receipt.replayed else 201)

    def fault(self) -> Refusal:
        if self.request.method == "POST":
            return NotStored("The batch could not be stored. Retry with the same Idempotency-Key.")
        return super().fault()


class SubmissionsView(OrderView):
    checks_query = False

    @needs(Scope.READ)
    @operation("list_submissions", shapes.SubmissionPage, parameters=[STATUS, *NUMBERED])
    def get(self, request: Request) -> HttpResponseBase:
        """List submissions, newest first.

        A reseller's key lists its customers' submissions too.
        """
        if kind := exports.kind_in(request.query_params):
            return rows.download(Search(self.principal, status_filter(request)), kind)
        page = Page.of(request)
        found, total = listing.newest(
            self.principal, status_filter(request), page.offset, page.size
        )
        return success(
            {"submissions": rows_json(request, found), "pagination": page.as_json(total)}
        )

    @needs(Scope.SUBMIT)
    @operation("submit_urls", ORDER_ANSWERS, 402, 409, body=NewBatch, parameters=[IDEMPOTENT])
    def post(self, request: Request) -> HttpResponseBase:
        """Submit URLs.

        Charges for the new, valid URLs and queues them as one batch. A replay answers 200.
        """
        return self.answer_order(
            request, self.principal, partial(intake.submit, self.principal.account_id)
        )


class CustomerSubmissionsView(OrderView):
    @needs(Scope.SUBMIT, reseller=True)
    @Section("Resellers")(
        "submit_urls_for_customer", ORDER_ANSWERS, 402, 409, body=NewBatch, parameters=[IDEMPOTENT]
    )
    def post(self, request: Request, customer_id: int) -> HttpResponseBase:
        """Submit URLs for a customer.

        As if the customer had sent it: the batch, the charge and the Idempotency-Key are its.
        """
        customer = resellers.find_customer(self.principal.account_id, customer_id)
        payer = self.principal._replace(account_id=customer.pk, balance=customer.balance)
        return self.answer_order(request, payer, partial(for_customer.submit, customer))


class SubmissionView(KeyedView):
    checks_query = False

    @needs(Scope.READ)
    @operation("get_submission", rows.Submission, parameters=[DETAILS])
    def get(self, request: Request, submission_id: int) -> HttpResponseBase:
        """Read one submission."""
        row = listing.one(self.principal, submission_id)
        return success(rows_json(request, [row])[0])


class BatchView(BatchChangeView):
    checks_query = False

    @needs(Scope.READ)
    @batch_operation("get_batch", shapes.Batch, parameters=[DETAILS])
    def get(self, request: Request, batch_id: int) -> HttpResponseBase:
        """Read a batch's summary.

        The summary stays readable after the batch's submissions are purged.
        """
        batch = batches.summary(self.principal, batch_id)
        return success(
            (shapes.in_full if params.wants_details(request) else shapes.Batch.show)(batch)
        )


class BatchSubmissionsView(KeyedView):
    checks_query = False

    @needs(Scope.READ)
    @batch_operation("list_batch_submissions", shapes.BatchSubmissionPage, parameters=NUMBERED)
    def get(self, request: Request, batch_id: int) -> HttpResponseBase:
        """List a batch's submissions, oldest first."""
        batch, page = batches.summary(self.principal, batch_id), Page.of(request)
        if kind := exports.kind_in(request.query_params):
            rows_of_batch = Search(self.principal, within=batch.row_ids)
            return rows.download(rows_of_batch, kind, f"batch-{batch.id}")
        found = rows_json(request, listing.of_batch(batch, page.offset, page.size))
        pagination = page.as_json(batch.total - batch.purged)
        return success({"batch_id": batch.id, "submissions": found, "pagination": pagination})
