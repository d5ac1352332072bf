"""How an import begins and ends, whatever its source."""

import hashlib
from typing import Any

from django.db import transaction
from django.db.models import Count, Sum
from django.utils import timezone

from accounts import ledger
from accounts.access.hosts import EVERY_HOST, Hosts
from accounts.free_allowance import fetches, storage
from core.errors import Forbidden, IdempotencyConflict, Refusal
from core.jobs import tasks
from core.jobs.leases import FREE
from imports import describing, footprint
from imports.models import UNCONFIRMED, Import, Source, State
from imports.preview import Preview, storable
from webhooks import events
from webhooks.models import EventType

MAX_UNCONFIRMED = 250
MAX_UNCONFIRMED_BYTES = 2**30
MAX_NAME_LENGTH = 200
TIDY_TASK = "imports.purge.tidy"


class WrongState(Refusal):
    status, code = 409, "WRONG_STATE"

    def __init__(self, job: Import, action: str) -> None:
        message = f"This import cannot {action}: its status is {job.state}. {job.error}"
        super().__init__(message.strip(), status=job.state)


def reading_task(source: Source) -> str:
    return f"imports.read_{source}"


@transaction.atomic
def begin(
    account_id: int,
    source: Source,
    origin: str,
    *,
    name: str = "",
    key: str | None = None,
    hosts: Hosts = EVERY_HOST,
    digest: str = "",
    **fields: Any,
) -> tuple[Import, bool]:
    """A new import that waits for a worker to read it, or the earlier one with this key.

    Also returns whether it is new. `digest` stands for what else a replay must repeat.
    """
    name = name.strip()
    if len(name) > MAX_NAME_LENGTH or storable(name, MAX_NAME_LENGTH) != name:
        raise Refusal(
            f"A name can have at most {MAX_NAME_LENGTH} characters, on one line.", field="name"
        )
    digest += hosts.text
    fingerprint = hashlib.sha256(ascii((source.value, origin, name, digest)).encode()).hexdigest()
    if not ledger.lock_payer(account_id).is_active:
        raise Forbidden("This account is suspended.")
    own = Import.objects.filter(account_id=account_id)
    if key and (earlier := own.filter(idempotency_key=key).exclude(idempotency_key="").first()):
        if earlier.fingerprint != fingerprint:
            raise IdempotencyConflict("This Idempotency-Key was used for a different import.")
        return earlier, False
    waiting = own.filter(state__in=UNCONFIRMED).aggregate(
        count=Count("pk"), size=Sum("upload_bytes", default=0)
    )
    if (
        waiting["count"] >= MAX_UNCONFIRMED
        or waiting["size"] + fields.get("upload_bytes", 0) > MAX_UNCONFIRMED_BYTES
    ):
        raise Refusal(
            f"At most {MAX_UNCONFIRMED} imports, or 1 GB of files, can wait to be confirmed."
            " Confirm or cancel some first."
        )
    _use_free_allowance(account_id, fields.get("upload_bytes", 0))
    job = Import.objects.create(
        account_id=account_id,
        source=source,
        hosts=hosts.text,
        origin=storable(origin, 3000),
        name=name or storable(origin, MAX_NAME_LENGTH),
        idempotency_key=key or "",
        fingerprint=fingerprint,
        **{"state": State.READING, "due_at": timezone.now(), **fields},
    )
    if job.state == State.READING:
        tasks.wake(reading_task(source))
    return job, True


def _use_free_allowance(account_id: int, upload_bytes: int) -> None:
    storage.require(account_id, footprint.ROW_BYTES + upload_bytes)
    storage.keep(account_id, footprint.ROW_BYTES)
    fetches.take(account_id, 1 + fetches.for_reading(upload_bytes))


def lock(import_id: int) -> Import:
    return Import.objects.select_for_update(no_key=True).get(pk=import_id)


def read_again(job: Import, **changes: Any) -> None:
    """Withdraw its preview, and make a new one. The caller holds the import's lock."""
    Import.objects.filter(pk=job.pk).update(
        **Preview().fields(),
        **changes,
        state=State.READING,
        error="",
        attempts=0,
        bookmark={},
        lease=FREE,
        due_at=timezone.now(),
    )
    tasks.wake(reading_task(Source(job.source)))


def end(import_id: int, state: State, error: str = "") -> None:
    """The caller holds the import's lock, and has closed its hold."""
    Import.objects.filter(pk=import_id).update(
        state=state, error=error, ended_at=timezone.now(), due_at=None, lease=FREE, bookmark={}
    )
    job = describing.fresh(import_id)
    # Dropping a preview ends nothing that anyone waits for.
    if job.confirmed_at or state == State.FAILED:
        events.emit(job.account_id, EventType.IMPORT_ENDED, [describing.ImportSummary.show(job)])
    tasks.wake(TIDY_TASK)
