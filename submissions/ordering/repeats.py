"""Orders from forms, which bring no idempotency key and are often sent twice.

A preview is charged once. A list that comes again pays only for the URLs that did not get through,
unless its sender asks for all of them.
"""

from dataclasses import dataclass, replace

from django.db.models import QuerySet

from core.errors import Refusal
from core.urls import trim
from sites.verdicts import Cause
from submissions import intake
from submissions.models import Batch, Status
from submissions.ordering.orders import Order, Preview, Receipt
from submissions.ordering.screening import Skipped
from submissions.page_checks import ahead

SUCCEEDED = "It succeeded when this list was submitted before."
MAX_EARLIER = 20


class ChargedAlready(Refusal):
    def __init__(self, batch_id: int) -> None:
        super().__init__("This list was submitted already, and was charged only once.")
        self.batch_id = batch_id


@dataclass(frozen=True)
class Offer:
    """`earlier` is the last batch of the same list; `succeeded` counts what that leaves out."""

    order: Order
    preview: Preview
    earlier: Batch | None
    succeeded: int
    unchecked: int  # Of a page check's URLs, those that are left to be checked after paying.


def key_for(order: Order, after: int = 0) -> str:
    """`after` is the id of the list's last batch when it was previewed."""
    # Only letters and digits, which every collation keeps in one range.
    return f"form{order.fingerprint(list(map(trim, order.entries)))}{after:019}"


def offer(account_id: int, listed: Order, pay_again: bool = False) -> Offer:
    keys = (key_for(listed), key_for(listed, 10**19 - 1))
    same_list = _keyed(account_id).filter(idempotency_key__range=keys)
    earlier = list(same_list.order_by("-idempotency_key")[:MAX_EARLIER])
    order = replace(listed, skip_under_way=True, pass_duplicate_window=pay_again)
    order, verdicts = ahead.check(account_id, order)
    shown = intake.preview(account_id, order)
    done = set() if pay_again else _succeeded(earlier)
    urls = [url for url in shown.accepted if url not in done]
    left_out = [Skipped(url, SUCCEEDED) for url in shown.accepted if url in done]
    cost = shown.cost and shown.cost // len(shown.accepted) * len(urls)
    preview = replace(shown, accepted=urls, duplicates=shown.duplicates + left_out, cost=cost)
    unchecked = sum(url in verdicts and verdicts[url].cause == Cause.UNCHECKED for url in urls)
    return Offer(
        replace(order, entries=urls), preview, next(iter(earlier), None), len(done), unchecked
    )


def submit(
    account_id: int, listed: Order, *, after: int, max_cost: int, pay_again: bool = False
) -> Receipt:
    """Raises `ChargedAlready` if the preview that saw `after` has been confirmed before."""
    key = key_for(listed, after)
    order = offer(account_id, listed, pay_again).order
    try:
        if not order.entries:
            raise Refusal("Nothing in this list is left to submit, so nothing was charged.")
        receipt = intake.submit(account_id, replace(order, idempotency_key=key, max_cost=max_cost))
    except Refusal:
        if batch := _keyed(account_id).filter(idempotency_key=key).first():
            raise ChargedAlready(batch.pk) from None
        raise
    if receipt.replayed:
        raise ChargedAlready(receipt.batch.id)
    return receipt


def _keyed(account_id: int) -> QuerySet[Batch]:
    return Batch.objects.filter(account_id=account_id, idempotency_key__gt="")


def _succeeded(batches: list[Batch]) -> set[str]:
    return {
        url
        for batch in batches
        if batch.successful
        for url in batch.rows.filter(status=Status.SUCCESS).values_list("url", flat=True)
    }
