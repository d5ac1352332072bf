"""Lengths are checked first: DRF validates every item, and reports on each, before it counts."""

from collections.abc import Mapping
from typing import Any

from rest_framework import serializers

from core.errors import Refusal

# For a field that states no length, which is a number, a date, a switch or a choice.
MAX_WORD_LENGTH = 100


def check_lengths(shape: serializers.Serializer[Any], data: Mapping[str, Any]) -> None:
    for name, field in shape.fields.items():
        if problem := _excess(field, data.get(name)):
            raise Refusal(f"{name}: {problem}", field=name)


def _excess(field: serializers.Field[Any, Any, Any, Any], value: object) -> str | None:
    limit = getattr(field, "max_length", None) or MAX_WORD_LENGTH
    if isinstance(field, serializers.ListField):
        if not isinstance(value, list):
            return None if value is None else "It must be an array."
        if len(value) > limit:
            return f"It can have at most {limit:,} items; this has {len(value):,}."
        return next(filter(None, (_excess(field.child, item) for item in value)), None)
    if isinstance(field, serializers.Serializer):
        if not isinstance(value, dict):
            return "It must be an object."
        inner = (_excess(child, value.get(name)) for name, child in field.fields.items())
        return next(filter(None, inner), None)
    if isinstance(value, str) and len(value) > limit and len(value.strip()) > limit:
        return f"It can have at most {limit:,} characters."
    if isinstance(value, list if isinstance(field, serializers.JSONField) else list | dict):
        return "It must be a single value, such as a number or text."
    return None
