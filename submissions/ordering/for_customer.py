"""An order that a reseller places in its customer's account."""

from django.db import transaction

from accounts import activity
from accounts.models import Account
from submissions import intake
from submissions.ordering.orders import Order, Receipt


@transaction.atomic
def submit(customer: Account, order: Order, key_id: int | None = None) -> Receipt:
    """One transaction, so that no batch is without the line that says who sent it."""
    receipt = intake.submit(customer.pk, order, key_id=key_id)
    if not receipt.replayed:
        activity.record(customer, f"Submitted batch {receipt.batch.id}", customer.reseller)
    return receipt
