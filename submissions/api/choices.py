"""The optional parameters of a submission."""

from datetime import datetime
from typing import Any

from core.api.shapes import Credits, Shape, given
from core.errors import Refusal
from providers.adapter import Action
from providers.engines import ORDERED, Engines
from submissions.ordering.orders import MAX_DAYS, Pace

PACE_FIELDS = ("per_day", "spread_days", "start_at")


class BatchChange(Shape):
    name: str = given(max=200, blank=True)
    spread_days: int = given(
        "Send the URLs in even shares over this many days.", min=1, max=MAX_DAYS
    )
    per_day: int = given("Or send at most this many a day.", min=1, max=10**9)
    start_at: datetime = given("When the first share goes; now, if left out or past.")


class Choices(BatchChange):
    dry_run: bool = given("Answer with the cost and each entry's reason; store nothing.")
    check_pages: bool = given("Fetch each page first; refund those that cannot be indexed.")
    action: Action = given(
        "`delete` tells the engines that the pages are gone.", parse=Action, any_case=False
    )
    engines: Engines = given(ORDERED)
    skip_indexed: bool = given("Skip URLs known to be indexed, free; they count as duplicates.")
    max_cost: Credits = given("Refuse, rather than charge more than this.")
    skip_sent_since: datetime = given(
        "Skip URLs submitted since then, as duplicates. It suits the later parts of a long list."
    )


class NewBatch(Choices):
    """`parsing.order_from` checks `urls`, since a bad entry does not refuse the rest."""

    urls: list[str] = given(
        "Up to 1,000 entries by default. Invalid ones, such as any over 2,048 characters, and"
        " duplicates are skipped, free.",
        max=10_000,
        blank=True,
        required=True,
    )


def order_fields(chosen: dict[str, Any]) -> dict[str, Any]:
    """Validated parameters as the fields of an `Order`."""
    fields = {name: value for name, value in chosen.items() if name not in PACE_FIELDS}
    if "per_day" in chosen and "spread_days" in chosen:
        raise Refusal("Give a number of days or a number a day, not both.", field="per_day")
    if len(fields) < len(chosen):
        fields["pace"] = Pace(
            chosen.get("per_day", 0), chosen.get("start_at"), days=chosen.get("spread_days", 0)
        )
    return fields
