"""Submits what has changed in a sitemap.

The service remembers the sitemap, as a watch whose cap is 0, so that it never spends by itself.
Each call is one round of that watch. A change stays there until it has been sent with success.
"""

from typing import Any

from crawlme_client import lists
from crawlme_client.errors import CANNOT_PAY, CrawlMeError, Refused, TooExpensive
from crawlme_client.imports import READING_SECONDS
from crawlme_client.results import OnProgress, Submitted, unwatched
from crawlme_client.transport import MAX_CREDITS, Transport, new_key, polls

SLOWEST_INTERVAL = 31 * 24 * 60


def submit(
    transport: Transport,
    sitemap: str,
    *,
    max_cost: float | None,
    dry_run: bool,
    release: bool,
    on_progress: OnProgress,
) -> Submitted:
    watch_id, is_new = _watch(transport, sitemap)
    path, result = f"watches/{watch_id}", Submitted(dry_run=dry_run)
    try:
        watch = _run_round(transport, path, result, max_cost, on_progress)
        # A watch with a cap of its own would send what is released, past `max_cost`.
        if release and watch["jump"] and not (dry_run or watch["spending_cap"]):
            _release(transport, path)
            watch = _run_round(transport, path, result, max_cost, on_progress)
        if watch["held"] and not watch["jump"]:
            _check_payable(transport, path, watch["engines"])
    except CrawlMeError as error:
        error.sent = result if result.batch_ids else None
        if is_new and error.code == "UNREADABLE" and not transport.get(path)["known"]:
            transport.send("DELETE", path)  # A mistyped address leaves nothing behind.
        raise
    if is_new:
        result.notes.append(
            f"This is the first run, so the sitemap's URLs ({watch['known']:,}) were only noted."
            " Later runs submit what changes from now on."
        )
    if not watch["submit_changed"]:
        result.notes.append(
            "The watch of this address is set to submit new pages only, so edited pages are not"
            " sent. You can change that under Watches in the dashboard."
        )
    if watch["jump"]:
        how = "under Watches in the dashboard"
        how += "" if watch["spending_cap"] else ", or with --release"
        result.problem = f"{watch['jump']['message']} They wait until you release them, {how}."
    elif result.held and not result.problem:
        result.problem = watch["send_error"] or watch["held_reason"]
    return result


def _run_round(
    transport: Transport,
    path: str,
    result: Submitted,
    max_cost: float | None,
    on_progress: OnProgress,
) -> Any:
    """Add what it did to `result`, and return the watch as it then stands."""
    left = MAX_CREDITS if max_cost is None else round(max_cost - result.cost, 2)
    round_id = _start(transport, path, {"max_cost": left, "dry_run": result.dry_run})
    ended = _end_of(transport, path, round_id, on_progress)
    if not ended["submitted"]:
        if ended["status"] == "FAILED":
            raise Refused("UNREADABLE", ended["error"])
        TooExpensive.check(round(result.cost + ended["ready_cost"], 2), max_cost)
    count, cost = ("ready", "ready_cost") if result.dry_run else ("submitted", "credit_cost")
    result.accepted += ended[count]
    result.cost = round(result.cost + ended[cost], 2)
    result.duplicates += ended["skipped"]
    result.unindexable += ended["left_out"]
    result.held = ended["held"] - (ended["ready"] if result.dry_run else 0)
    result.batch_ids += ended["batch_ids"]
    result.notes, result.problem = ended["warnings"], ended["error"]
    return transport.get(path)


def _check_payable(transport: Transport, path: str, engines: list[str] | None) -> None:
    """A round only holds what it cannot pay for, so a dry run of that gets the refusal."""
    held = transport.each(f"{path}/held", "held", limit=1000)
    urls = [one["url"] for one in held if not one["problem"]]
    try:
        lists.submit(
            transport,
            urls,
            {"engines": engines or None},
            max_cost=None,
            dry_run=True,
            key="",
            on_progress=unwatched,
        )
    except Refused as refusal:
        if refusal.code in CANNOT_PAY:
            raise


def _release(transport: Transport, path: str) -> None:
    try:
        transport.post(f"{path}/jump", {})
    except Refused as refusal:
        if refusal.code != "NO_JUMP":  # As when the first answer was lost.
            raise


def _watch(transport: Transport, sitemap: str) -> tuple[int, bool]:
    """Its id, and whether it is new."""
    body = {"url": sitemap, "spending_cap": 0, "interval_minutes": SLOWEST_INTERVAL}
    try:
        return transport.post("watches", body)["id"], True
    except Refused as refusal:
        if refusal.code != "ALREADY_WATCHED":
            raise
        return refusal.details["watch_id"], False


def _start(transport: Transport, path: str, body: dict[str, Any]) -> Any:
    """A round that is running may have read the site before the deploy, so it is waited out."""
    key = new_key()
    for _ in polls(READING_SECONDS, "An earlier round"):
        try:
            started = transport.post(f"{path}/rounds", body, key)
            break
        except Refused as refusal:
            if refusal.code != "ROUND_RUNNING":
                raise
    return started["id"]


def _end_of(transport: Transport, path: str, round_id: int, on_progress: OnProgress) -> Any:
    for _ in polls(READING_SECONDS, "The round"):
        rounds = transport.each(f"{path}/rounds", "rounds", limit=10)
        found = next(one for one in rounds if one["id"] == round_id)
        on_progress(found["looked"], None)
        if found["ended_at"]:
            break
    return found
