"""The shapes of the site, credential and index status endpoints."""

from rest_framework import serializers as fields

from core.api.schema import Shape
from providers.models import IndexState


class IndexStatusSerializer(Shape):
    status = fields.ChoiceField(IndexState.values)
    reason = fields.CharField(allow_null=True, help_text="In the engine's words.")
    checked_at = fields.DateTimeField(allow_null=True)
