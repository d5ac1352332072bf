"""Takes in a file, and its owner's choice of columns."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import timedelta
from tempfile import TemporaryFile
from typing import IO

from django.db import transaction
from django.utils import timezone

from accounts.access.hosts import EVERY_HOST, Hosts
from accounts.free_allowance import fetches
from core import options
from core.errors import PayloadTooLarge, Refusal
from core.jobs import tasks
from core.jobs.leases import Lease, LeaseLost
from imports import chunks, lifecycle
from imports.files.reader import MAX_COLUMNS, pick
from imports.models import Chunk, Import, Source, State
from imports.preview import storable

MAX_BYTES = 100 * 2**20
MAX_FORM_BYTES = MAX_BYTES + 2**16
CHUNK_BYTES = 2**20
TOO_LARGE = "The file is over 100 MB. Zip it, or import it in parts."


def receive(
    account_id: int,
    content: Iterable[bytes],
    filename: str,
    *,
    name: str = "",
    columns: Sequence[int | str] = (),
    key: str | None = None,
    hosts: Hosts = EVERY_HOST,
) -> tuple[Import, bool]:
    """Store a file for a worker to read. Also returns whether the import is new."""
    if len(columns) > MAX_COLUMNS:
        raise Refusal(f"Choose at most {MAX_COLUMNS} columns.", field="columns")
    wanted = [storable(str(column), 200) for column in columns]
    # Spooled, so that the database never waits for a slow sender.
    with TemporaryFile() as spool:
        digest = hashlib.sha256(ascii(wanted).encode())
        for piece in content:
            spool.write(piece)
            digest.update(piece)
            if spool.tell() > MAX_BYTES:
                raise PayloadTooLarge(TOO_LARGE)
        if not spool.tell():
            raise Refusal("The file is empty.", field="file")
        job, is_new = lifecycle.begin(
            account_id,
            Source.FILE,
            filename.strip() or "Uploaded file",
            name=name,
            key=key,
            hosts=hosts,
            digest=digest.hexdigest(),
            state=State.UPLOADING,
            due_at=timezone.now() + timedelta(seconds=options.current().lease_seconds),
            upload_bytes=spool.tell(),
            chosen_columns=wanted,
        )
        if job.state == State.UPLOADING:
            with suppress(LeaseLost):
                _store(_take(job.pk), spool)
            job.refresh_from_db()
    return job, is_new


@transaction.atomic
def _take(import_id: int) -> Lease[Import]:
    """A repeated request takes over: the process that had the first may have died meanwhile."""
    job = lifecycle.lock(import_id)
    if job.state != State.UPLOADING:
        raise LeaseLost
    return Lease([job]).take()


def _store(lease: Lease[Import], file: IO[bytes]) -> None:
    stored = Chunk.objects.filter(job=lease.job, kind=Chunk.Kind.UPLOAD).count()
    file.seek(stored * CHUNK_BYTES)
    while piece := file.read(CHUNK_BYTES):
        packed = chunks.pack(piece)
        with lease.transaction():
            chunks.append(lease.job.pk, Chunk.Kind.UPLOAD, packed)
    lease.release(state=State.READING)
    tasks.wake(lifecycle.reading_task(Source.FILE))


@transaction.atomic
def choose_columns(import_id: int, wanted: Sequence[int | str]) -> None:
    """Read the file again, for these columns. Any preview that it had is withdrawn."""
    job = lifecycle.lock(import_id)
    if not job.columns or job.state not in (State.NEEDS_COLUMNS, State.READING, State.READY):
        raise lifecycle.WrongState(job, "have its columns chosen")
    chosen = pick(job.columns, wanted)
    if chosen == job.chosen_columns and job.state != State.NEEDS_COLUMNS:
        return
    fetches.take(job.account_id, 1 + fetches.for_reading(job.upload_bytes))
    lifecycle.read_again(job, chosen_columns=chosen)
