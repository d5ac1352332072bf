"""What a submission would do, entry by entry."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from django.utils import timezone

from accounts.access.principals import Principal
from core import urls
from core.api.operations import Error
from core.api.responses import verbatim
from core.api.shapes import Credits, Json, Shape, shown
from core.errors import Refusal
from sites.verdicts import Cause, Verdict
from submissions import intake
from submissions.ordering import screening
from submissions.ordering.orders import Order, Preview
from submissions.page_checks import ahead


class DryRunEntry(Shape):
    entry: str = shown("As it was sent.")
    url: str | None = shown("In normal form.")
    outcome: str = shown(choices=["accepted", "duplicate", "invalid", "blank"])
    reason: str | None
    cause: Cause | None = shown("With `check_pages`: the verdict on its page, unless it is good.")


class Share(Shape):
    not_before: datetime
    count: int


class DryRun(Shape):
    dry_run: bool = shown(source=lambda _: True)
    accepted_count: int = shown(source="preview.accepted", spell=len)
    invalid_count: int = shown(source="preview.invalid", spell=len)
    duplicate_count: int = shown(source="preview.duplicates", spell=len)
    credit_cost: Credits = shown(source="preview.cost")
    balance: Credits
    refusal: Error | None = shown("The error that a real request would get.", ready=True)
    schedule: list[Share] = shown("Empty if it would be refused.", ready=True)
    entries: list[DryRunEntry] = shown("One for each entry sent, in order.", ready=True)


def dry_run_json(payer: Principal, order: Order) -> Json:
    intake.check_size(trimmed := list(map(urls.trim, order.entries)))
    if payer.hosts:  # Refused outright, since a preview says which URLs the account has sent.
        payer.hosts.require_urls(screening.read_entries(order.entries, trimmed)[0])
    order, verdicts = ahead.check(payer.account_id, order)
    preview = intake.preview(payer.account_id, order)
    refusal, schedule = None, []
    try:
        intake.check_preview(payer.account_id, order, preview, payer.key_id)
        schedule = order.schedule(len(preview.accepted), timezone.now())
    except Refusal as error:
        refusal = {"code": error.code, "message": error.message}
    shares = [{"not_before": moment, "count": count} for moment, count in schedule]
    entries = verbatim(list(_entries(order, preview, verdicts)))
    return DryRun.of(
        preview=preview, balance=payer.balance, refusal=refusal, schedule=shares, entries=entries
    )


def _entries(
    order: Order, preview: Preview, verdicts: Mapping[str, Verdict]
) -> Iterator[dict[str, Any]]:
    invalid, unseen = dict(preview.invalid), set(preview.accepted)
    duplicates = iter(preview.duplicates)
    for entry in order.entries:
        url = reason = None
        if entry in invalid:
            outcome, reason = "invalid", invalid[entry]
            with suppress(urls.InvalidUrl):  # One that is only held back has a normal form.
                url = urls.normalize(urls.trim(entry))
        elif not (text := urls.trim(entry)):
            outcome = "blank"
        elif (url := urls.normalize(text)) in unseen:
            outcome = "accepted"
            unseen.remove(url)
        else:
            outcome, reason = "duplicate", next(duplicates).reason
        cause = verdicts.get(url or "", Verdict()).cause or None
        yield {"entry": entry, "url": url, "outcome": outcome, "reason": reason, "cause": cause}
