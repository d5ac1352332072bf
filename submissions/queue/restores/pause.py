"""Whether deliveries are held, and since when they have been free."""

from datetime import UTC, datetime
from typing import NamedTuple

from django.db import transaction
from django.db.models import Max
from django.urls import reverse
from django.utils import timezone

from accounts import alerts
from core import options
from core.db import sql
from submissions.models import Delivery, Restore

ALERT = "restore"
REASON = (
    "Sending is paused while the service is checked after a restore from a backup. This URL goes"
    " on when the operator ends the pause, and does not expire meanwhile."
)
WHY = (
    "URLs that were queued in the backup may have gone out since, and a paid provider would bill"
    " for them again. So the paid providers are searched first, and a URL that one of them has is"
    " not sent again. Orders are still taken, and no URL expires while it is held."
)
STOP_THE_OLD = "Make sure that the old installation is stopped, or both will send the same URLs."
HOW = "Then release deliveries under Restores in the admin, or with `crawlme release_deliveries`."
UNDONE = (
    "Whatever was changed after the backup is undone. Revoked API keys, replaced passwords and"
    " webhook secrets, used invitations, suspended accounts, and removed people and credentials"
    " work again, and newer keys and accounts do not. Before you let customers in, revoke, reset"
    " and suspend those again, and ask customers to check theirs. Enter any provider's key that"
    " you have replaced, and add again any credits that were bought."
)
_NEVER = datetime.fromtimestamp(0, UTC)


class State(NamedTuple):
    held: bool = False
    released_at: datetime = _NEVER


_cached: tuple[options.Options, State] | None = None


def state() -> State:
    """Read again whenever the options are, so the dispatcher pays no query for it."""
    global _cached
    cached, settings = _cached, options.current()
    if cached is None or cached[0] is not settings:
        cached = _cached = (settings, _read_state())
    return cached[1]


def counted_from(moment: datetime) -> datetime:
    """Where a wait that began at this moment starts for any limit: held time does not count."""
    held, released_at = state()
    return max(moment, timezone.now() if held else released_at)


def _read_state() -> State:
    latest = sql.fetch_one("SELECT released_at FROM submissions_restore ORDER BY id DESC LIMIT 1")
    if latest is None:
        return State()
    return State(released_at=sql.aware(latest[0])) if latest[0] else State(held=True)


def current() -> Restore | None:
    return Restore.objects.filter(released_at=None).first()


@transaction.atomic
def begin(backed_up_at: datetime) -> Restore:
    """Data that was held already stays held from that earlier moment, with what was found."""
    now = timezone.now()
    restore = current() or Restore(
        backed_up_at=backed_up_at,
        created_at=now,
        last_delivery_id=Delivery.objects.aggregate(last=Max("pk", default=0))["last"],
    )
    restore.backed_up_at = min(restore.backed_up_at, backed_up_at)
    restore.search_due_at, restore.release_asked_at, restore.released_by = now, None, None
    restore.save()
    transaction.on_commit(options.forget)
    announce()
    return restore


def announce() -> None:
    alerts.alert(
        ALERT,
        "Deliveries are held after a restore, until you release them",
        "Queued URLs may have gone out since the backup, and could be paid for twice. Keys and"
        " passwords that were revoked or changed since then work again. Restores, in the admin,"
        " says what to do.",
        reverse("admin:submissions_restore_changelist"),
    )


def why(restore: Restore) -> str:
    moment = f"{restore.backed_up_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return f"Deliveries are held, because the data is back as it was at {moment}. {WHY}"


def briefing(restore: Restore) -> str:
    return f"{why(restore)}\n\n{STOP_THE_OLD} {HOW}\n\n{UNDONE}"
