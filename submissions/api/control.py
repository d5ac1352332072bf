"""Changing, cancelling and resubmitting a batch."""

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.access.visibility import find, find_own
from accounts.api.authentication import KeyedView
from accounts.api.on_behalf import SUBMIT_FOR_CUSTOMER, own_body
from core.api.body import json_object
from core.api.responses import success
from core.api.schema import Shape, answers
from core.api.views import validated_changes
from core.money import as_number
from submissions import control
from submissions.api import schema
from submissions.api.choices import BatchChangeSerializer, ChoicesSerializer, order_fields
from submissions.api.dry_run import DryRunSerializer, dry_run_json
from submissions.api.parsing import choices_from
from submissions.api.rendering import batch_json, receipt_json
from submissions.models import Batch
from submissions.reports import batches


class CancellationSerializer(Shape):
    cancelled_count = serializers.IntegerField(help_text="By this call.")
    refunded = serializers.FloatField(help_text="By this call.")
    batch = schema.BatchSerializer()


class ResubmitSerializer(ChoicesSerializer):
    include_cancelled = serializers.BooleanField(required=False)


class BatchChangeView(KeyedView):
    @needs(Scope.SUBMIT)
    @extend_schema(
        operation_id="change_batch",
        summary="Rename a batch, or change the pace of its waiting URLs",
        tags=["Batches"],
        request=BatchChangeSerializer,
        responses=answers({200: schema.BatchSerializer}, 400, 404, 413, 422),
    )
    def patch(self, request: Request, batch_id: int) -> HttpResponse:
        changes = order_fields(validated_changes(BatchChangeSerializer, json_object(request)))
        control.change(
            find(self.principal, Batch, pk=batch_id), self.principal.account(), **changes
        )
        return success(batch_json(batches.summary(self.principal, batch_id), details=True))


class CancelView(KeyedView):
    @needs(Scope.SUBMIT)
    @extend_schema(
        operation_id="cancel_batch",
        summary="Cancel and refund a batch's waiting URLs",
        tags=["Batches"],
        request=None,
        responses=answers({200: CancellationSerializer}, 404),
    )
    def post(self, request: Request, batch_id: int) -> HttpResponse:
        """URLs that a provider has, or is being handed, go on. Repeating the call is safe."""
        batch = find(self.principal, Batch, pk=batch_id)
        count, refunded = control.cancel(batch, self.principal.account())
        return success(
            {
                "cancelled_count": count,
                "refunded": as_number(refunded),
                "batch": batch_json(batches.summary(self.principal, batch_id), details=True),
            }
        )


class ResubmitView(KeyedView):
    @needs(Scope.SUBMIT)
    @extend_schema(
        operation_id="resubmit_batch",
        summary="Submit a batch's failed URLs again, as a new batch",
        tags=["Batches"],
        request=ResubmitSerializer,
        responses=answers(
            {200: DryRunSerializer, 201: schema.ReceiptSerializer}, 400, 402, 404, 413, 422
        ),
    )
    def post(self, request: Request, batch_id: int) -> HttpResponse:
        """Each row is resubmitted at most once, so repeating the call never charges twice."""
        body = own_body(request, self.principal.account_id, SUBMIT_FOR_CUSTOMER, optional=True)
        choices, dry_run = choices_from(request, body, ResubmitSerializer)
        batch = find_own(self.principal, Batch, pk=batch_id)
        if dry_run:
            return success(dry_run_json(self.principal, control.resubmission(batch, **choices)[0]))
        return success(receipt_json(control.resubmit(batch, **choices)), 201)
