"""Imports as the OpenAPI document describes them."""

from rest_framework import serializers

from core.api.fields import CreditsField, IdField, WordField
from core.api.schema import ErrorSerializer, Shape
from imports.control import MAX_SPREAD_DAYS
from imports.files.reader import MAX_COLUMNS
from imports.lifecycle import MAX_NAME_LENGTH
from imports.models import Source, State
from providers.api.fields import EnginesField


class ImportProgressSerializer(Shape):
    total = serializers.IntegerField(
        help_text="URLs paid for; the counts from `waiting` add up to it."
    )
    batches = serializers.IntegerField()
    waiting = serializers.IntegerField()
    processing = serializers.IntegerField()
    successful = serializers.IntegerField()
    failed = serializers.IntegerField(help_text="Refunded.")
    cancelled = serializers.IntegerField(help_text="Refunded.")
    skipped = serializers.IntegerField(help_text="Sent some other way since the preview; refunded.")


class ImportSummarySerializer(Shape):
    id = serializers.IntegerField()
    account_id = serializers.IntegerField()
    name = serializers.CharField()
    source = serializers.ChoiceField(Source.values)  # type: ignore[assignment]
    origin = serializers.CharField(help_text="The file's name, or the address.")
    status = serializers.ChoiceField(State.values)
    error = serializers.CharField(allow_null=True)
    entries = serializers.IntegerField(help_text="Entries read so far.")
    accepted = serializers.IntegerField()
    invalid = serializers.IntegerField()
    repeated = serializers.IntegerField()
    under_way = serializers.IntegerField(help_text="Unfinished, or submitted a moment ago.")
    credit_cost = serializers.FloatField(help_text="The most that confirming charges.")
    spread_days = serializers.IntegerField()
    check_pages = serializers.BooleanField()
    progress = ImportProgressSerializer(allow_null=True, help_text="Null until confirmed.")
    created_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField(allow_null=True, help_text="Confirm it before this.")
    confirmed_at = serializers.DateTimeField(allow_null=True)
    ended_at = serializers.DateTimeField(allow_null=True)
    charged = serializers.FloatField(help_text="What confirming charged; 0 until then.")
    refunded = serializers.FloatField(help_text="For failed, cancelled and skipped URLs.")
    engines = serializers.ListField(child=serializers.CharField(), help_text="Those ordered.")


class ImportColumnSerializer(Shape):
    number = serializers.IntegerField()
    name = serializers.CharField()
    part = serializers.CharField(allow_blank=True, help_text="Its sheet, or its file in a ZIP.")
    examples = serializers.ListField(child=serializers.CharField())
    chosen = serializers.BooleanField()


class ImportReasonSerializer(Shape):
    kind = serializers.CharField(help_text="`invalid`, `repeated` or `under_way`.")
    reason = serializers.CharField()
    count = serializers.IntegerField()
    examples = serializers.ListField(child=serializers.CharField())


class ImportSerializer(ImportSummarySerializer):
    columns = ImportColumnSerializer(many=True)
    reasons = ImportReasonSerializer(many=True)
    sample = serializers.ListField(child=serializers.CharField(), help_text="The first URLs.")
    warnings = serializers.ListField(child=serializers.CharField())
    refusal = ErrorSerializer(allow_null=True, help_text="While READY: what confirming would get.")


class ImportBatchSerializer(Shape):
    id = serializers.IntegerField()
    status = serializers.CharField()
    total = serializers.IntegerField()
    pending = serializers.IntegerField()
    successful = serializers.IntegerField()
    failed = serializers.IntegerField(help_text="FAILED and CANCELLED rows, as for any batch.")
    cancelled = serializers.IntegerField(help_text="A part of `failed`.")
    credit_cost = serializers.FloatField(help_text="Before refunds.")
    refunded = serializers.FloatField()


class ImportFilterSerializer(Shape):
    status = WordField(State.values, required=False)
    account_id = IdField(required=False, help_text="For a reseller: one customer's imports.")


class UploadFormSerializer(Shape):
    file = serializers.FileField()


class SitemapImportSerializer(Shape):
    url = serializers.CharField(max_length=2048, help_text="A sitemap, a feed, or a bare site.")
    name = serializers.CharField(
        required=False,
        allow_blank=True,
        max_length=MAX_NAME_LENGTH,
        help_text="For its batches; the address, if left out.",
    )


class ColumnChoiceSerializer(Shape):
    columns = serializers.ListField(
        child=serializers.CharField(max_length=200),
        min_length=1,
        max_length=MAX_COLUMNS,
        help_text="Each by its number or its name, or `all`.",
    )


class ConfirmationSerializer(Shape):
    spread_days = serializers.IntegerField(
        min_value=1,
        max_value=MAX_SPREAD_DAYS,
        required=False,
        help_text="An equal share is sent each day, from now.",
    )
    check_pages = serializers.BooleanField(
        required=False, help_text="Hold back and refund pages that cannot be indexed."
    )
    engines = EnginesField()
    max_cost = CreditsField(required=False, help_text="Refuse, rather than charge more than this.")
