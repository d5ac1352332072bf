from typing import Any

from rest_framework import serializers

from core.api.fields import WordField
from providers import engines

MAX_ENGINES = 20


class EnginesField(serializers.ListField):
    """The engines that an order names, read as the set that `providers.engines` works with."""

    def __init__(self, **options: Any) -> None:
        meaning = "The engines that must be told. Left out or empty, routing chooses them."
        options = {"required": False, "help_text": meaning, **options}
        super().__init__(child=WordField(engines.NAMES), max_length=MAX_ENGINES, **options)

    def run_validation(self, data: Any = serializers.empty) -> int:
        return engines.parse(super().run_validation(data))
