from typing import Any

from django import forms

from core.forms import SEEN, RefusesStale
from core.money import as_decimal, parse_credits
from dashboard.imports.forms import SitemapForm
from dashboard.shared.forms import EnginesField, offer_engines
from providers import engines
from watches.models import CapPeriod, Watch

INTERVALS = {
    15: "Every 15 minutes",
    60: "Every hour",
    360: "Every 6 hours",
    1440: "Every day",
    10080: "Every week",
}


def interval_label(minutes: int) -> str:
    return INTERVALS.get(minutes, f"Every {minutes:,} minutes")


class WatchForm(RefusesStale, SitemapForm):
    interval_minutes = forms.TypedChoiceField(label="Check", coerce=int)
    spending_cap = forms.DecimalField(
        min_value=0,
        max_digits=15,
        decimal_places=2,
        help_text="In credits. URLs beyond it wait until the cap renews or you raise it.",
    )
    cap_period = forms.ChoiceField(
        label="The cap renews", choices=[(period, f"Every {period}") for period in CapPeriod.values]
    )
    submit_changed = forms.BooleanField(
        label="Submit changed URLs as well as new ones",
        required=False,
        help_text="A URL has changed when the sitemap gives it a later date.",
    )
    submit_existing = forms.BooleanField(
        label="Submit the URLs that it lists today",
        required=False,
        help_text="Otherwise the first check only notes them, and costs nothing.",
    )
    engines = EnginesField()
    check_pages = forms.BooleanField(
        label="Check pages first",
        required=False,
        help_text="Missing, redirected, noindex, blocked and non-canonical pages are refunded.",
    )

    def __init__(self, data: Any, watch: Watch) -> None:
        initial = {name: getattr(watch, name) for name in self.base_fields.keys() - {SEEN}}
        initial["engines"] = engines.names(watch.engines)
        super().__init__(data, initial=initial | {"spending_cap": as_decimal(watch.spending_cap)})
        offer_engines(self, watch.account_id)
        interval: Any = self.fields["interval_minutes"]
        interval.choices = [
            (n, interval_label(n)) for n in sorted({*INTERVALS, watch.interval_minutes})
        ]
        if watch.pk:
            del self.fields["url"], self.fields["submit_existing"]

    @property
    def settings(self) -> dict[str, Any]:
        return self.cleaned_data | {
            "spending_cap": parse_credits(self.cleaned_data["spending_cap"])
        }
