from dataclasses import replace
from datetime import UTC, datetime, time
from typing import Any

from django import forms

from accounts.access.principals import Principal
from core.db.paging import Fetch, merged
from core.forms import RefusesStale, asked
from core.money import MAX_AMOUNT
from dashboard.shared.forms import EnginesField, ListFilter, search_field
from providers.adapter import Action
from submissions.api import lists
from submissions.api.choices import Choices, order_fields
from submissions.models import Batch
from submissions.ordering.orders import Pace
from submissions.reports import batch_search


class ChoicesForm(forms.Form):
    name = asked(Choices.name, label="Batch name")
    spread_days = asked(Choices.spread_days, label="Spread over days")
    per_day = asked(Choices.per_day, label="Or URLs a day")
    start_at = asked(Choices.start_at, label="Start on")
    engines = EnginesField()
    check_pages = asked(
        Choices.check_pages,
        label="Check each page first",
        help_text="Pages that are missing, redirected, noindex, blocked or canonical elsewhere"
        " are held back and refunded.",
    )
    skip_indexed = asked(
        Choices.skip_indexed, label="Skip pages known to be indexed", help_text="They cost nothing."
    )
    action = forms.BooleanField(
        label="These pages have been removed",
        required=False,
        help_text="Sends removal notices, to the engines that take them.",
    )

    def clean_action(self) -> str:
        return Action.DELETE if self.cleaned_data["action"] else ""

    def choices(self) -> dict[str, Any]:
        """What was filled in, as fields of an `Order`."""
        given = self.cleaned_data
        chosen = {name: given[name] for name in ChoicesForm.base_fields if given.get(name)}
        if "start_at" in chosen:
            chosen["start_at"] = datetime.combine(chosen["start_at"], time.min, UTC)
        named = chosen.pop("engines", 0)
        return order_fields(chosen) | ({"engines": named} if named else {})


class EditForm(RefusesStale, ChoicesForm):
    pass


class ResubmitForm(ChoicesForm):
    cost = forms.IntegerField(min_value=0, max_value=MAX_AMOUNT)

    def changes(self) -> dict[str, Any]:
        """The form came filled in as the batch was, so an empty field is a choice too."""
        chosen = self.choices()
        pace = chosen.get("pace", Pace())
        at_once = not (pace.per_day or pace.days)
        return {
            "pace": replace(pace, days=1) if at_once else pace,
            "engines": chosen.get("engines", 0),
        }


class BatchFilter(ListFilter):
    field_order = ["name", "status"]
    name = search_field("Name")
    status = asked(lists.BatchFilter.status)

    def batches(self) -> Fetch[Batch]:
        self.require_valid()
        wanted = {name: self.cleaned_data[name] for name in ("status", "name", "since", "until")}
        return batches_of(self.principal, **wanted)


def batches_of(principal: Principal, **wanted: Any) -> Fetch[Batch]:
    return merged(*batch_search.sources(Batch.objects.all(), principal, **wanted))
