"""Submits a file or a sitemap. The service reads it, and charges for all of it or for nothing."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Any, Protocol

from crawlme_client.errors import CrawlMeError, Refused, TooExpensive
from crawlme_client.results import OnProgress, Submitted
from crawlme_client.transport import Transport, content_of, new_key, polls

if TYPE_CHECKING:
    from requests import Response

MAX_FILE_BYTES = 100 * 2**20
READING_SECONDS = 2 * 3600  # The service itself gives a sitemap an hour.


class Begin(Protocol):
    """Starts the import under a key, or finds the one that has it."""

    def __call__(self, *, key: str) -> "Response": ...


def submit(
    transport: Transport,
    begin: Begin,
    options: Mapping[str, Any],
    *,
    max_cost: float | None,
    dry_run: bool,
    key: str,
    on_progress: OnProgress,
) -> Submitted:
    job = _begin(begin, new_key() if dry_run else key)
    path, replayed = f"imports/{job['id']}", bool(job["confirmed_at"])
    job = _preview(transport, path, on_progress)
    if options.get("keep_unindexable") and job["unindexable"] and job["status"] == "READY":
        transport.post(f"{path}/review", {"keep_unindexable": True})
        job = _preview(transport, path, on_progress)
    if job["confirmed_at"]:
        return _result(job, job["charged"], key, replayed=replayed)
    try:
        _check_read(job)
        cost = _cost(transport, job, options.get("engines"))
        TooExpensive.check(cost, max_cost)
        if job["accepted"] and not dry_run:
            settings = {n: options.get(n) for n in ("spread_days", "check_pages", "engines")}
            job = transport.post(f"{path}/confirm", {**settings, "max_cost": cost})
            return _result(job, job["charged"], key)
        if job["accepted"] and job["refusal"]:
            raise Refused(job["refusal"]["code"], job["refusal"]["message"])
    except Refused:
        _drop(transport, path)
        raise
    _drop(transport, path)
    return _result(job, cost, None, dry_run=dry_run)


def _begin(begin: Begin, key: str) -> Any:
    """An earlier try that ended unpaid has used up its key, so the next one is taken."""
    for number in count(1):
        response = begin(key=f"{key}:{number}")
        job = content_of(response)
        is_paid = job["confirmed_at"] and job["status"] != "FAILED"
        if response.status_code == 202 or is_paid or not job["ended_at"]:
            break
    return job


def _preview(transport: Transport, path: str, on_progress: OnProgress) -> Any:
    for _ in polls(READING_SECONDS, "The reading"):
        job = transport.get(path)
        on_progress(job["entries"], None)
        if job["status"] not in ("UPLOADING", "READING", "CHECKING"):
            break
    return job


def _check_read(job: Any) -> None:
    if job["status"] == "NEEDS_COLUMNS":
        offered = "".join(
            f"\n  {c['number']}. {c['name']} {c['part']}".rstrip() + f": {', '.join(c['examples'])}"
            for c in job["columns"]
        )
        message = f"Choose the column to submit, by number or name, or choose all.{offered}"
        raise Refused("NEEDS_COLUMNS", message, details={"columns": job["columns"]})
    if job["status"] != "READY":
        raise Refused("UNREADABLE", job["error"] or f"The import is {job['status'].lower()}.")


def _cost(transport: Transport, job: Any, engines: list[str] | None) -> float:
    """The preview's price is for the usual engines, and those that are named may be dearer."""
    cost = float(job["credit_cost"])
    if engines and job["sample"]:
        body = {"urls": job["sample"], "engines": engines, "dry_run": True}
        asked = transport.post("submissions", body)
        price = asked["credit_cost"] / max(1, asked["accepted_count"])
        cost = max(cost, round(price * job["accepted"], 2))
    return cost


def _drop(transport: Transport, path: str) -> None:
    """A preview takes up the account's free storage. Left alone, it expires in a day."""
    with suppress(CrawlMeError):
        if not transport.get(path)["confirmed_at"]:
            transport.post(f"{path}/cancel", {})


def _result(job: Any, cost: float, key: str | None, **flags: Any) -> Submitted:
    left_out = [
        f"{group['count']:,} like {', '.join(group['examples'][:1])}: {group['reason']}"
        for group in job["reasons"]
        if group["kind"] in ("invalid", "unindexable")
    ]
    if job.get("waits_for_credits"):
        cost = job["credit_cost"]
        left_out.insert(0, "It is not paid for yet: it waits for credits that another job holds.")
    return Submitted(
        accepted=job["accepted"],
        duplicates=job["repeated"] + job["under_way"],
        invalid=job["invalid"],
        unindexable=job["unindexable"],
        cost=cost,
        import_id=job["id"] if job["confirmed_at"] else None,
        idempotency_key=key,
        notes=left_out + job["warnings"],
        **flags,
    )
