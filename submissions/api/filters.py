"""Query parameters that the reports share."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time
from typing import Any

from django.db.models import Q

from accounts.access.visibility import narrowed
from accounts.api.authentication import KeyedView
from core.api.shapes import Id, Shape, given
from core.errors import Refusal
from submissions.reports.search import parse_host


def _created(relation: str, edge: time) -> Callable[[date], Q]:
    return lambda day: Q((f"created_at__{relation}", datetime.combine(day, edge, UTC)))


class AccountFilter(Shape):
    account_id: Id = given("Only this account: yours, or a customer's.")


class PeriodFilter(AccountFilter):
    since: date = given("The first day, in UTC.", lookup=_created("gte", time.min))
    until: date = given("The last day, included.", lookup=_created("lte", time.max))


class HostFilter(PeriodFilter):
    host: str = given("With or without www.", max=2048, parse=parse_host)


class ReportView(KeyedView):
    def wanted(self) -> dict[str, Any]:
        """An `account_id` among the filters narrows the principal instead."""
        wanted = super().wanted()
        if "since" in wanted and wanted["since"] > wanted.get("until", wanted["since"]):
            raise Refusal("since is after until.", field="since")
        self.principal = narrowed(self.principal, wanted.pop("account_id", None))
        return wanted
