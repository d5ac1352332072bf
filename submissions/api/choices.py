"""The optional parameters of a submission."""

from typing import Any

from rest_framework import serializers

from core.api.fields import CreditsField
from core.api.schema import Shape
from core.errors import Refusal
from providers.adapter import Action
from providers.api.fields import EnginesField
from submissions.ordering.orders import MAX_DAYS, Pace

PACE_FIELDS = ("per_day", "spread_days", "start_at")


class BatchChangeSerializer(Shape):
    name = serializers.CharField(required=False, allow_blank=True, max_length=200)
    spread_days = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=MAX_DAYS,
        help_text="Send the URLs in even shares over this many days.",
    )
    per_day = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=10**9,
        help_text="Or send at most this many a day.",
    )
    start_at = serializers.DateTimeField(
        required=False, help_text="When the first share goes; now, if left out or past."
    )


class ChoicesSerializer(BatchChangeSerializer):
    dry_run = serializers.BooleanField(
        required=False, help_text="Answer with the cost and each entry's reason; store nothing."
    )
    check_pages = serializers.BooleanField(
        required=False, help_text="Fetch each page first; refund those that cannot be indexed."
    )
    action = serializers.ChoiceField(
        [action.value for action in Action],
        required=False,
        help_text="`delete` tells the engines that the pages are gone.",
    )
    engines = EnginesField()
    skip_indexed = serializers.BooleanField(
        required=False, help_text="Skip URLs known to be indexed, free; they count as duplicates."
    )
    max_cost = CreditsField(required=False, help_text="Refuse, rather than charge more than this.")


def order_fields(chosen: dict[str, Any]) -> dict[str, Any]:
    """Validated parameters as the fields of an `Order`."""
    fields = {name: value for name, value in chosen.items() if name not in PACE_FIELDS}
    if "action" in fields:
        fields["action"] = Action(fields["action"])
    if "per_day" in chosen and "spread_days" in chosen:
        raise Refusal("Give a number of days or a number a day, not both.", field="per_day")
    if len(fields) < len(chosen):
        fields["pace"] = Pace(
            chosen.get("per_day", 0), chosen.get("start_at"), days=chosen.get("spread_days", 0)
        )
    return fields
