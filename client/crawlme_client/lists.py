"""Submits a list of URLs, in as many parts as it takes."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

from crawlme_client.errors import CrawlMeError, Refused, TooExpensive, spelled
from crawlme_client.results import OnProgress, Submitted
from crawlme_client.transport import Transport

PART_SIZE = 1000
PARTS_AT_ONCE = 3
MAX_NOTES = 20


def submit(
    transport: Transport,
    urls: Iterable[str],
    options: Mapping[str, Any],
    *,
    max_cost: float | None,
    dry_run: bool,
    key: str,
    on_progress: OnProgress,
) -> Submitted:
    entries, size = [url for url in urls if url.strip()], PART_SIZE
    while True:
        order = _Order(transport, entries, size, options, on_progress)
        try:
            if dry_run or (max_cost is not None and len(order.parts) > 1):
                # What an earlier try has paid is missing from the balance, but not from a preview.
                preview = order.preview(max_cost, dry_run or not _has_paid(transport, key))
                if dry_run:
                    return preview
            return order.send(key, max_cost)
        except Refused as refusal:
            # The operator's limit is lower. The first part is the largest, so it is the one to ask.
            if refusal.code != "BATCH_LIMIT_EXCEEDED" or order.result.batch_ids:
                raise
            size = refusal.details["maximum_batch_size"]


def _has_paid(transport: Transport, key: str) -> bool:
    """Asked with an entry that is no URL, which a key that has paid refuses as a conflict."""
    try:
        transport.post("submissions", {"urls": ["-"]}, f"{key}:1")
    except Refused as refusal:
        return refusal.code == "IDEMPOTENCY_CONFLICT"
    return False


class _Order:
    def __init__(
        self,
        transport: Transport,
        entries: list[str],
        size: int,
        options: Mapping[str, Any],
        on_progress: OnProgress,
    ) -> None:
        self.transport, self.options, self.on_progress = transport, options, on_progress
        # Even parts, so that the last does not fall under the operator's smallest batch.
        total, count = len(entries), -(-len(entries) // size)
        bounds = [-(-total * n // count) for n in range(count + 1)] if count else []
        self.parts = [entries[start:end] for start, end in pairwise(bounds)]
        self.total, self.done = total, 0
        self.result = Submitted()
        self.began_at: str | None = None

    def preview(self, max_cost: float | None, must_afford: bool) -> Submitted:
        """Raises the refusal that the whole list would get."""
        result, seen, balance = Submitted(dry_run=True), set[str](), 0.0
        for part in self.parts:
            answer = self._dry_run(part)
            entries = answer["entries"]
            if not seen.isdisjoint(entry["url"] for entry in entries):
                fresh = [url for url, e in zip(part, entries, strict=True) if e["url"] not in seen]
                result.duplicates += len(part) - len(fresh)
                if not fresh:
                    continue
                answer = self._dry_run(fresh)
            refusal = answer["refusal"]
            if refusal and refusal["code"] != "NO_VALID_URLS" and must_afford:
                raise Refused(refusal["code"], refusal["message"])
            seen.update(entry["url"] for entry in entries if entry["outcome"] == "accepted")
            invalid = [f"{e['entry']}: {e['reason']}" for e in entries if e["outcome"] == "invalid"]
            _add(result, answer, invalid)
            balance = answer["balance"]
        TooExpensive.check(result.cost, max_cost)
        if must_afford and result.cost > balance:
            message = f"This costs {spelled(result.cost)}, and the balance is {spelled(balance)}."
            raise Refused("INSUFFICIENT_CREDITS", message, 402, {"balance": balance})
        return result

    def _dry_run(self, part: list[str]) -> Any:
        return self.transport.post("submissions", {**self.options, "urls": part, "dry_run": True})

    def send(self, key: str, max_cost: float | None) -> Submitted:
        self.result.idempotency_key = key
        waiting = [(part, f"{key}:{number}") for number, part in enumerate(self.parts, 1)]
        try:
            # Under a maximum, parts take turns: each may spend what the others have left.
            while waiting and (max_cost is not None or not self.began_at):
                left = None if max_cost is None else max(0, round(max_cost - self.result.cost, 2))
                try:
                    self._count(self._send_part(*waiting.pop(0), left))
                except TooExpensive as refusal:
                    TooExpensive.check(self.result.cost + refusal.details["credit_cost"], max_cost)
                    raise
            if waiting:
                self._send_side_by_side(waiting)
        except CrawlMeError as error:
            error.sent = self.result if self.result.batch_ids else None
            raise
        return self.result

    def _send_side_by_side(self, waiting: list[tuple[list[str], str]]) -> None:
        """After an error no more are begun, and those under way are still counted."""
        errors: list[BaseException] = []

        def send(item: tuple[list[str], str]) -> Any:
            try:
                return None if errors else self._send_part(*item)
            except CrawlMeError as error:
                errors.append(error)
                return None

        pool = ThreadPoolExecutor(PARTS_AT_ONCE)
        try:
            for answer in filter(None, pool.map(send, waiting)):
                self._count(answer)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        if errors:
            # A part in doubt matters more than one that was refused.
            raise min(errors, key=lambda error: isinstance(error, Refused))

    def _send_part(self, part: list[str], key: str, max_cost: float | None = None) -> Any:
        # The service knows every spelling of a URL, so it drops what an earlier part has sent.
        body = {"urls": part, "max_cost": max_cost, "skip_sent_since": self.began_at}
        try:
            answer = self.transport.post("submissions", {**self.options, **body}, key)
        except Refused as refusal:
            if refusal.code != "NO_VALID_URLS":
                raise
            invalid, duplicates = refusal.details["invalid"], refusal.details["duplicates"]
            answer = {"accepted_count": 0, "credit_cost": 0, "invalid": invalid}
            answer |= {"invalid_count": len(invalid), "duplicate_count": len(duplicates)}
        return answer | {"size": len(part)}

    def _count(self, answer: Any) -> None:
        result = self.result
        _add(result, answer, [f"{entry}: It is invalid." for entry in answer["invalid"]])
        if "batch" in answer:
            result.replayed = answer["replayed"] and (result.replayed or not result.batch_ids)
            result.batch_ids.append(answer["batch_id"])
            self.began_at = self.began_at or answer["batch"]["created_at"]
        self.done += answer["size"]
        self.on_progress(self.done, self.total)


def _add(result: Submitted, answer: Any, notes: list[str]) -> None:
    result.accepted += answer["accepted_count"]
    result.duplicates += answer["duplicate_count"]
    result.invalid += answer["invalid_count"]
    result.cost = round(result.cost + answer["credit_cost"], 2)
    result.notes += notes[: MAX_NOTES - len(result.notes)]
