from typing import Any

from django import forms

from core.forms import SEEN, RefusesStale, asked
from dashboard.imports.forms import SitemapForm
from dashboard.shared.forms import EnginesField, offer_engines
from providers import engines
from watches import api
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
    spending_cap = asked(
        api.Watch.spending_cap,
        required=True,
        help_text="In credits. URLs beyond it wait until the cap renews or you raise it.",
    )
    cap_period = forms.ChoiceField(
        label="The cap renews", choices=[(period, f"Every {period}") for period in CapPeriod.values]
    )
    submit_changed = asked(
        api.Watch.submit_changed,
        label="Submit changed URLs as well as new ones",
        help_text="A URL has changed when the sitemap gives it a later date.",
    )
    submit_existing = asked(
        api.Watch.submit_existing,
        label="Submit the URLs that it lists today",
        help_text="Otherwise the first check only notes them, and costs nothing.",
    )
    engines = EnginesField()
    check_pages = asked(
        api.Watch.check_pages,
        label="Check pages first",
        help_text="Missing, redirected, noindex, blocked and non-canonical pages are refunded.",
    )

    def __init__(self, data: Any, watch: Watch) -> None:
        initial = {name: getattr(watch, name) for name in self.base_fields.keys() - {SEEN}}
        initial["engines"] = engines.names(watch.engines)
        super().__init__(data, initial=initial)
        offer_engines(self, watch.account_id)
        interval: Any = self.fields["interval_minutes"]
        interval.choices = [
            (n, interval_label(n)) for n in sorted({*INTERVALS, watch.interval_minutes})
        ]
        if watch.pk:
            del self.fields["url"], self.fields["submit_existing"]
