from django.db import transaction
from django.dispatch import Signal

from providers.models import Loan

routes_changed = Signal()
# Each receiver returns the hosts that it knows the account to have worked on.
hosts_wanted = Signal()
# Sent in the transaction that sets a `site`'s `monitor`.
monitoring_switched = Signal()
# Sent with `awaited` and the URLs `refunded`, in the transaction that ends the wait for a report.
report_ended = Signal()
# Sent with `check` and the `credits` that it kept, in the transaction that ends a bought check.
check_ended = Signal()


def announce_change(account_id: int | None = None) -> None:
    """URLs that wait, of this account and its borrowers or of all, may now have somewhere to go."""
    affected = {account_id}
    if account_id:
        lent = Loan.objects.filter(credential__account_id=account_id)
        affected.update(lent.values_list("account_id", flat=True).distinct())

    def send() -> None:
        for one in affected:
            routes_changed.send(None, account_id=one)

    transaction.on_commit(send)
