"""The margin, read from counters that have a row for each month, tenant and provider."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from decimal import Decimal

from django.db.models import Case, Count, F, FloatField, Q, Sum, Value, When
from django.db.models.functions import TruncMonth

from accounts.statements import next_month
from billing import currencies
from billing.models import Purchase
from core import options
from providers.models import Provider
from submissions.models import Earning, ProviderCost

MONTHS = 12
_SUMS = {f"all_{name}": Sum(name) for name in ("urls", "unindexed", "credits", "revenue")}


@dataclass
class Line:
    label: str
    key: object = None
    urls: int = 0
    credits: int = 0
    revenue: float = 0
    cost: float = 0
    lacks_cost: bool = False  # Its provider has none entered for the month.
    sales: list[str] = field(default_factory=list)  # One amount for each currency.

    @property
    def margin(self) -> float:
        return self.revenue - self.cost

    @property
    def percent(self) -> float | None:
        return 100 * self.margin / self.revenue if self.revenue > 0 else None


class Margin:
    """For one month, and those before it."""

    def __init__(self, month: date) -> None:
        self.month, self.currency = month, options.current().currency
        self.months = [month]
        while len(self.months) < MONTHS:
            last = self.months[-1]
            self.months.append(date(last.year - (last.month == 1), (last.month - 2) % 12 + 1, 1))
        self.costs = list(ProviderCost.objects.values_list("provider", "since", "per_url"))
        rows = Earning.objects.filter(month__range=(self.months[-1], month))
        self.sums = list(rows.values_list("month", "provider_id").annotate(**_SUMS))

    def by_month(self) -> list[Line]:
        lines = {month: Line(f"{month:%B %Y}", month) for month in self.months}
        for month, provider_id, *sums in self.sums:
            self._add(lines[month], month, provider_id, *sums)
        for month, sales in self._sales().items():
            lines[month].sales = sales
        return [line for line in lines.values() if line.urls or line.credits or line.sales]

    def by_provider(self) -> list[Line]:
        names = dict(Provider.objects.values_list("pk", "name")) | {Earning.CRAWLS: "Crawls"}
        lines = []
        for month, provider_id, *sums in self.sums:
            if month == self.month:
                lines.append(Line(names.get(provider_id, "A deleted provider"), provider_id))
                self._add(lines[-1], month, provider_id, *sums)
        return sorted(lines, key=lambda line: -line.credits)

    def by_customer(self, most: int | None = None) -> list[Line]:
        """A reseller's line includes its customers. Those who spent most come first."""
        costs = {pk: self._cost(pk, self.month) for pk, _, _ in self.costs}
        known = {pk: float(cost) for pk, cost in costs.items() if cost is not None}
        each = (When(provider_id=pk, then=cost) for pk, cost in known.items())
        per_url = Case(*each, default=Value(0.0), output_field=FloatField())
        rows = (
            Earning.objects.filter(month=self.month)
            .values_list("account__name", "account")
            .annotate(Sum("urls"), spent=Sum("credits"), earned=Sum("revenue"))
            .annotate(cost=Sum((F("urls") - F("unindexed")) * per_url, output_field=FloatField()))
            .annotate(unpriced=Count("pk", filter=~Q(provider_id__in=[*known, Earning.CRAWLS])))
        )
        return [Line(*row) for row in rows.order_by("-spent", "account")[:most]]

    def _cost(self, provider_id: int, month: date) -> Decimal | None:
        known = [
            (since, cost) for pk, since, cost in self.costs if pk == provider_id and since <= month
        ]
        return max(known)[1] if known else None

    def _add(
        self,
        line: Line,
        month: date,
        provider_id: int,
        urls: int,
        unindexed: int,
        credits: int,
        revenue: float,
    ) -> None:
        cost = self._cost(provider_id, month)
        line.urls += urls
        line.credits += credits
        line.revenue += revenue
        line.cost += float((urls - unindexed) * (cost or 0))
        line.lacks_cost |= cost is None and provider_id != Earning.CRAWLS

    def _sales(self) -> dict[date, list[str]]:
        first, last = self.months[-1], next_month(self.month)
        start, end = (datetime.combine(day, time.min, UTC) for day in (first, last))
        paid = Purchase.objects.filter(paid_at__gte=start, paid_at__lt=end, net__gt=0)
        found: dict[date, list[str]] = defaultdict(list)
        groups = paid.values_list(TruncMonth("paid_at"), "currency").annotate(Sum("net"))
        for month, currency, net in groups.order_by("currency"):
            found[month.date()].append(currencies.in_words(net, currency))
        return found
