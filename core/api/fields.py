"""Serializer fields for what clients send."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from core.errors import Refusal
from core.money import as_number, parse_credits


@extend_schema_field({"type": "number"})
class CreditsField(serializers.Field[int, Any, float, Any]):
    """An amount with up to two decimals, read as hundredths."""

    def __init__(self, *, signed: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.signed = signed

    def to_internal_value(self, data: Any) -> int:
        if not isinstance(data, int | float | str):
            raise serializers.ValidationError("It must be a number.")
        try:
            amount = parse_credits(data)
        except Refusal as refusal:
            raise serializers.ValidationError(refusal.message) from None
        if amount < 0 and not self.signed:
            raise serializers.ValidationError("It cannot be negative.")
        return amount

    def to_representation(self, value: int) -> float:
        return as_number(value)


class WordField(serializers.ChoiceField):
    """One of the choices, in any letter case."""

    def to_internal_value(self, data: Any) -> Any:
        for choice in self.choices:
            if choice.casefold() == str(data).strip().casefold():
                return choice
        raise serializers.ValidationError(f"It must be one of {', '.join(self.choices)}.")


class IdField(serializers.IntegerField):
    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=1, max_value=2**63 - 1, **options)
