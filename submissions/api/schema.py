"""The shapes of the submission and batch endpoints, for the OpenAPI document."""

from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers as fields

from core.api.schema import INCLUDE_DETAILS, Shape
from providers import engines
from providers.api.schema import IndexStatusSerializer
from submissions.api.choices import ChoicesSerializer
from submissions.models import BatchStatus, Status

PAGE_PARAMETERS = [
    OpenApiParameter("page", int, description="From 1 to 10,000; clamped."),
    OpenApiParameter("per_page", int, description="From 1 to 100; clamped. The default is 25."),
    INCLUDE_DETAILS,
]
STATUS_PARAMETER = OpenApiParameter("status", str, enum=Status.names, description="In any case.")


class NewBatchSerializer(ChoicesSerializer):
    urls = fields.ListField(
        child=fields.CharField(allow_blank=True),
        max_length=10_000,
        help_text="Up to 1,000 entries by default. Invalid ones, such as any over 2,048 characters,"
        " and duplicates are skipped, free.",
    )


def engine_list(meaning: str, *, required: bool) -> fields.ListField:
    child = fields.ChoiceField(engines.NAMES)
    return fields.ListField(child=child, required=required, help_text=meaning)


class EngineCountSerializer(Shape):
    engine = fields.ChoiceField(engines.NAMES)
    promised = fields.IntegerField(help_text="URLs that were promised this engine.")
    told = fields.IntegerField(help_text="URLs that it has been told of.")


class WaitSerializer(Shape):
    reason = fields.CharField()
    count = fields.IntegerField()


class BatchSerializer(Shape):
    id = fields.IntegerField()
    account_id = fields.IntegerField()
    status = fields.ChoiceField(BatchStatus.values)
    total = fields.IntegerField()
    successful = fields.IntegerField()
    failed = fields.IntegerField(help_text="FAILED and CANCELLED rows; all were refunded.")
    pending = fields.IntegerField(help_text="`queued` plus `processing`.")
    queued = fields.IntegerField()
    processing = fields.IntegerField()
    credit_cost = fields.FloatField(help_text="The original charge, before refunds.")
    created_at = fields.DateTimeField()
    completed_at = fields.DateTimeField(allow_null=True)
    name = fields.CharField(required=False, allow_blank=True, help_text="With details.")
    cancelled = fields.IntegerField(required=False, help_text="With details: a part of `failed`.")
    refunded = fields.FloatField(required=False, help_text="With details: credits given back.")
    not_before = fields.DateTimeField(
        required=False, allow_null=True, help_text="With details: when its waiting rows go next."
    )
    engines = engine_list("With details: those that the order named, if any.", required=False)
    by_engine = EngineCountSerializer(
        many=True, required=False, help_text="With details. Purged rows are not counted."
    )
    waits = WaitSerializer(many=True, required=False, help_text="With details: why rows wait.")


class ReceiptSerializer(Shape):
    batch_id = fields.IntegerField()
    replayed = fields.BooleanField(help_text="If true, this call charged and queued nothing.")
    accepted_count = fields.IntegerField()
    invalid_count = fields.IntegerField()
    duplicate_count = fields.IntegerField()
    credit_cost = fields.FloatField()
    remaining_balance = fields.FloatField()
    invalid = fields.ListField(child=fields.CharField(), help_text="As they were sent.")
    duplicates = fields.ListField(child=fields.CharField(), help_text="In normal form.")
    submission_ids = fields.ListField(child=fields.IntegerField())
    batch = BatchSerializer()


class SubmissionSerializer(Shape):
    id = fields.IntegerField()
    batch_id = fields.IntegerField()
    account_id = fields.IntegerField()
    url = fields.CharField()
    status = fields.ChoiceField(Status.names, help_text="SUCCESS means processed, not indexed.")
    credits_used = fields.FloatField(help_text="What it was charged, before any refund.")
    submitted_at = fields.DateTimeField()
    updated_at = fields.DateTimeField()
    completed_at = fields.DateTimeField(allow_null=True)
    reason = fields.CharField(
        required=False, allow_null=True, help_text="With details: why it failed."
    )
    not_before = fields.DateTimeField(
        required=False, allow_null=True, help_text="With details: the time that it waits for."
    )
    refunded = fields.FloatField(required=False, help_text="With details: credits given back.")
    engines_promised = engine_list("With details: those that SUCCESS needs.", required=False)
    engines_told = engine_list("With details: those told so far.", required=False)
    wait_reason = fields.CharField(
        required=False, allow_null=True, help_text="With details: why it has not ended yet."
    )
    index = IndexStatusSerializer(required=False, help_text="With details: is it in the index?")


class PaginationSerializer(Shape):
    page = fields.IntegerField()
    per_page = fields.IntegerField()
    total = fields.IntegerField()
    total_pages = fields.IntegerField()


class SubmissionPageSerializer(Shape):
    submissions = SubmissionSerializer(many=True)
    pagination = PaginationSerializer()


class BatchPageSerializer(SubmissionPageSerializer):
    batch_id = fields.IntegerField()
