"""Query parameters that the reports share."""

from datetime import UTC, datetime, time
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request

from accounts.access.visibility import narrowed
from accounts.api.authentication import KeyedView
from core.api.fields import IdField
from core.api.schema import Shape
from core.api.views import validated
from core.errors import Refusal


class AccountFilterSerializer(Shape):
    account_id = IdField(required=False, help_text="Only this account: yours, or a customer's.")


class PeriodFilterSerializer(AccountFilterSerializer):
    since = serializers.DateField(required=False, help_text="The first day, in UTC.")
    until = serializers.DateField(required=False, help_text="The last day, included.")


class ReportView(KeyedView):
    def wanted(self, request: Request, shape: type[Shape]) -> dict[str, Any]:
        """The filters that are not empty. An `account_id` narrows the principal instead."""
        wanted = {k: v for k, v in validated(shape, request.query_params).items() if v != ""}
        if "since" in wanted and wanted["since"] > wanted.get("until", wanted["since"]):
            raise Refusal("since is after until.", field="since")
        self.principal = narrowed(self.principal, wanted.pop("account_id", None))
        return wanted


def created_within(wanted: dict[str, Any]) -> dict[str, datetime]:
    edges = {"since": ("created_at__gte", time.min), "until": ("created_at__lte", time.max)}
    return {
        lookup: datetime.combine(wanted[name], edge, UTC)
        for name, (lookup, edge) in edges.items()
        if name in wanted
    }
