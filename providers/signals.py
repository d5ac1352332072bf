from django.db import transaction
from django.dispatch import Signal

routes_changed = Signal()


def announce_change(account_id: int | None = None) -> None:
    """URLs that wait, of this account or of all, may now have somewhere to go."""
    transaction.on_commit(lambda: routes_changed.send(None, account_id=account_id))
