from typing import Any

from django import forms

from core import urls
from core.forms import SEEN, RefusesStale, asked
from core.text import printable
from crawls.parameters import MAX_PATTERNS
from dashboard.imports.forms import SitemapForm
from dashboard.shared.forms import EnginesField, offer_engines
from providers import engines
from watches import api, monitoring, site_api
from watches.models import CapPeriod, Watch

INTERVALS = {
    15: "Every 15 minutes",
    60: "Every hour",
    360: "Every 6 hours",
    1440: "Every day",
    10080: "Every week",
}
PERIODS = [(period, f"Every {period}") for period in CapPeriod.values]


def interval_label(minutes: int) -> str:
    return INTERVALS.get(minutes, f"Every {minutes:,} minutes")


def _offer_intervals(form: forms.Form, watch: Watch, shortest: int = 0) -> None:
    field: Any = form.fields["interval_minutes"]
    offered = sorted({*INTERVALS, watch.interval_minutes})
    field.choices = [(n, interval_label(n)) for n in offered if n >= shortest]


class WatchForm(RefusesStale, SitemapForm):
    interval_minutes = forms.TypedChoiceField(label="Check", coerce=int)
    spending_cap = asked(
        api.Watch.spending_cap,
        required=True,
        help_text="In credits. URLs beyond it wait until the cap renews or you raise it.",
    )
    cap_period = forms.ChoiceField(label="The cap renews", choices=PERIODS)
    submit_changed = asked(
        api.Watch.submit_changed,
        label="Submit changed URLs as well as new ones",
        help_text="A URL has changed when its main content, title or structured data has.",
    )
    submit_existing = asked(
        api.Watch.submit_existing,
        label="Submit the URLs that it lists today",
        help_text="Otherwise the first check only notes them, and costs nothing.",
    )
    fetch_budget = asked(
        api.Watch.fetch_budget,
        help_text="Pages a day that we fetch, free, to see whether they have changed. With 0, a"
        " later date in the sitemap counts as a change.",
    )
    engines = EnginesField()
    check_pages = asked(
        api.Watch.check_pages,
        label="Check pages again on delivery",
        help_text="Pages that cannot be indexed are left out anyway. This also refunds any that"
        " could not be checked beforehand, and turns out to be one.",
    )

    def __init__(self, data: Any, watch: Watch) -> None:
        initial = {name: getattr(watch, name) for name in self.base_fields.keys() - {SEEN}}
        initial["engines"] = engines.names(watch.engines)
        super().__init__(data, initial=initial)
        offer_engines(self, watch.account_id)
        _offer_intervals(self, watch)
        if watch.pk:
            del self.fields["url"], self.fields["submit_existing"]

    def clean_fetch_budget(self) -> Any:
        typed = self.cleaned_data["fetch_budget"]
        return self.initial["fetch_budget"] if typed is None else typed


class ReleaseForm(forms.Form):
    at_most = asked(api.Release.at_most)


class MonitoringForm(RefusesStale):
    interval_minutes = forms.TypedChoiceField(label="Check", coerce=int)
    fetch_budget = asked(
        site_api.Monitoring.fetch_budget,
        required=True,
        help_text="The most pages that we fetch in a day. On a larger site, pages take turns.",
    )
    sitemap_url = asked(
        site_api.Monitoring.sitemap_url,
        label="Sitemap",
        help_text="Empty: those that robots.txt names, or else /sitemap.xml.",
    )

    def __init__(self, data: Any, watch: Watch) -> None:
        super().__init__(data, initial=vars(watch) | {"sitemap_url": monitoring.sitemap_url(watch)})
        _offer_intervals(self, watch, monitoring.MIN_INTERVAL_MINUTES)


class PatternsField(forms.CharField):
    """One a line."""

    def __init__(self, **words: Any) -> None:
        widget = forms.Textarea({"rows": 3, "spellcheck": "false"})
        super().__init__(required=False, widget=widget, **words)

    def prepare_value(self, value: Any) -> Any:
        return "\r\n".join(value) if isinstance(value, list) else value

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.prepare_value(initial), data)

    def clean(self, value: Any) -> Any:
        lines = [printable(line).strip() for line in super().clean(value).splitlines()]
        patterns = list(filter(None, lines))
        if len(patterns) > MAX_PATTERNS or any(len(one) > urls.MAX_LENGTH for one in patterns):
            raise forms.ValidationError(
                f"Give at most {MAX_PATTERNS} lines, of up to {urls.MAX_LENGTH:,} characters each."
            )
        return patterns


class AutopilotForm(RefusesStale):
    budget = asked(site_api.Autopilot.budget, help_text="In credits. With 0, the autopilot is off.")
    budget_period = forms.ChoiceField(label="The budget renews", choices=PERIODS)
    include_patterns = PatternsField(
        label="Only URLs that contain", help_text="One a line, such as /products/. Empty: all."
    )
    exclude_patterns = PatternsField(label="No URLs that contain", help_text="One a line.")
    send_removals = asked(
        site_api.Autopilot.send_removals,
        label="Send a removal notice for a page that is gone",
        help_text="That is one that answers 404 or 410 twice, a day apart. A notice costs as much"
        " as any URL.",
    )
    engines = EnginesField()

    def __init__(self, data: Any, watch: Watch) -> None:
        named = {"budget": watch.spending_cap, "budget_period": watch.cap_period}
        super().__init__(
            data, initial=vars(watch) | named | {"engines": engines.names(watch.engines)}
        )
        offer_engines(self, watch.account_id)
        self.fields["engines"].help_text += " A page that Google lacks always goes to Google."
