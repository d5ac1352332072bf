"""What a submission would do, entry by entry."""

from collections.abc import Iterator
from typing import Any

from django.utils import timezone
from rest_framework import serializers

from accounts.access.principals import Principal
from core import urls
from core.api.responses import verbatim
from core.api.schema import ErrorSerializer, Shape
from core.errors import Refusal
from core.money import as_number
from submissions import intake
from submissions.ordering.orders import Order, Preview


class EntrySerializer(Shape):
    entry = serializers.CharField(allow_blank=True, help_text="As it was sent.")
    url = serializers.CharField(allow_null=True, help_text="In normal form.")
    outcome = serializers.ChoiceField(["accepted", "duplicate", "invalid", "blank"])
    reason = serializers.CharField(allow_null=True)


class ShareSerializer(Shape):
    not_before = serializers.DateTimeField()
    count = serializers.IntegerField()


class DryRunSerializer(Shape):
    dry_run = serializers.BooleanField()
    accepted_count = serializers.IntegerField()
    invalid_count = serializers.IntegerField()
    duplicate_count = serializers.IntegerField()
    credit_cost = serializers.FloatField()
    balance = serializers.FloatField()
    refusal = ErrorSerializer(allow_null=True, help_text="The error that a real request would get.")
    schedule = ShareSerializer(many=True, help_text="Empty if it would be refused.")
    entries = EntrySerializer(many=True, help_text="One for each entry sent, in order.")


def dry_run_json(payer: Principal, order: Order) -> dict[str, Any]:
    intake.check_size(list(map(urls.trim, order.entries)))
    preview = intake.preview(payer.account_id, order)
    refusal, schedule = None, []
    try:
        intake.check_preview(payer.account_id, order, preview)
        schedule = order.schedule(len(preview.accepted), timezone.now())
    except Refusal as error:
        refusal = {"code": error.code, "message": error.message}
    return {
        "dry_run": True,
        "accepted_count": len(preview.accepted),
        "invalid_count": len(preview.invalid),
        "duplicate_count": len(preview.duplicates),
        "credit_cost": as_number(preview.cost),
        "balance": as_number(payer.balance),
        "refusal": refusal,
        "schedule": [{"not_before": moment, "count": count} for moment, count in schedule],
        "entries": verbatim(list(_entries(order, preview))),
    }


def _entries(order: Order, preview: Preview) -> Iterator[dict[str, Any]]:
    invalid, unseen = dict(preview.invalid), set(preview.accepted)
    duplicates = iter(preview.duplicates)
    for entry in order.entries:
        url = reason = None
        if entry in invalid:
            outcome, reason = "invalid", invalid[entry]
        elif not (text := urls.trim(entry)):
            outcome = "blank"
        elif (url := urls.normalize(text)) in unseen:
            outcome = "accepted"
            unseen.remove(url)
        else:
            outcome, reason = "duplicate", next(duplicates).reason
        yield {"entry": entry, "url": url, "outcome": outcome, "reason": reason}
