"""Any service that speaks API v2, another installation of this one included."""

import itertools
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

from core.db import sql
from providers.adapter import CredentialCheck, Handover, Outcome, Report, Scope, Verdict
from providers.adapters import http, spelling
from providers.adapters.cache import Cache
from providers.adapters.http import HttpAdapter, Response, Stop
from providers.past_jobs import JobContents, ListsJobs, PastJob

PAGE_SIZE = 100
WINDOW_SECONDS = 60
FAILED = Outcome(Verdict.REJECTED, "The indexing provider could not process the URL.")
INVALID = Outcome(Verdict.REJECTED, "The indexing provider does not take the URL as valid.")
SKIPPED = Outcome(Verdict.RETRY, "The indexing provider skipped the URL as a recent duplicate.")
UNLISTED = Outcome(Verdict.REJECTED, "The indexing provider gave no result for the URL.")
ENDINGS = {"SUCCESS": http.DONE, "FAILED": FAILED, "CANCELLED": FAILED}
# The upstream gives these only after looking up the Idempotency-Key and finding nothing.
AFTER_REPLAY = ("NO_VALID_URLS", "INSUFFICIENT_CREDITS", "PROVIDER_UNAVAILABLE")
rate_resets: Cache[float] = Cache()


class Upstream(HttpAdapter, ListsJobs):
    label = "API v2 upstream"
    settings = (http.API_KEY,)
    max_urls = 1000
    max_in_flight = 1  # So each call knows from the last one what the rate limit has left.
    calls_per_minute = 60
    one_origin = False
    bills = True

    def authorization(self) -> Mapping[str, str]:
        return {"Authorization": f"Bearer {self.api_key}"}

    def send(self, handover: Handover) -> Report:
        return self._submit(handover, resumed=False)

    def resume(self, handover: Handover) -> Report:
        if "batch" in handover.state:
            return self.poll(handover)
        return self._submit(handover, resumed=True)

    def poll(self, handover: Handover) -> Report:
        """Read the batch's rows when more have ended, from where the rate limit last stopped us.

        The state holds `sent`, how many URLs the batch may hold; `read`, how many rows had ended
        before the last whole reading; and during a reading its `page` and its `target` for `read`.
        """
        state, deadline = dict(handover.state), handover.deadline
        path = f"batches/{state['batch']}"
        summary = self._ask(path, deadline)
        total, pending = summary.at("data", "total"), summary.at("data", "pending")
        if summary.status != 200 or not (http.is_number(total) and http.is_number(pending)):
            return Report(_unanswered(summary))
        if "page" not in state:
            if pending and total - pending == state["read"]:
                return Report(http.ACCEPTED)
            state |= {"page": 1, "target": total - pending}
        unseen = dict.fromkeys(handover.urls)
        outcomes: dict[str, Outcome] = {}
        while (state["page"] - 1) * PAGE_SIZE < total:
            page = self._ask(
                f"{path}/submissions?per_page={PAGE_SIZE}&page={state['page']}", deadline
            )
            if (rows := page.records("data", "submissions")) is None:
                return Report(_unanswered(page), outcomes, state)
            for url, place in spelling.echoes((row.get("url") for row in rows), unseen).items():
                del unseen[url]
                outcomes[url] = ENDINGS.get(str(rows[place].get("status")), http.ACCEPTED)
            state["page"] += 1
        del state["page"]
        state["read"] = state.pop("target")
        if state["read"] < total:
            return Report(http.ACCEPTED, outcomes, state)
        # A replay does not list what was skipped. If the count fits, it is the URLs with no row.
        skipped = len(unseen) == state["sent"] - total
        return Report(SKIPPED if skipped else UNLISTED, outcomes, state)

    def past_jobs(self, page: int, deadline: float) -> tuple[Sequence[PastJob], bool]:
        """API v2 lists rows and not batches, so one batch can come on several pages."""
        listing, rows = self._rows("submissions", page + 1, deadline)
        try:
            made = {str(row["batch_id"]): sql.aware(str(row["submitted_at"])) for row in rows}
        except (KeyError, ValueError):
            raise Stop(listing.fault()) from None
        return [PastJob(batch, made_at=at) for batch, at in made.items()], len(rows) == PAGE_SIZE

    def contents(self, job: PastJob, deadline: float) -> JobContents | None:
        urls: list[str] = []
        for page in itertools.count(1):
            _, rows = self._rows(f"batches/{job.id}/submissions", page, deadline)
            urls += [str(row.get("url")) for row in rows]
            if len(rows) < PAGE_SIZE:
                break
        return JobContents(urls, {"batch": job.id, "sent": len(urls), "read": 0})

    def job_id(self, state: Mapping[str, Any]) -> str:
        return str(state.get("batch", ""))

    def _rows(self, path: str, page: int, deadline: float) -> tuple[Response, list[dict[str, Any]]]:
        listing = self._ask(f"{path}?per_page={PAGE_SIZE}&page={page}", deadline)
        if (rows := listing.records("data", "submissions")) is None:
            raise Stop(_refusal(listing))
        return listing, rows

    def probe(self, deadline: float) -> CredentialCheck:
        response = self._ask("balance", deadline)
        if not http.is_number(balance := response.at("data", "balance")):
            raise Stop(_refusal(response))
        return CredentialCheck(True, f"It works, and has {balance:,.2f} credits.", (), balance)

    def knows_any(self, deliveries: Mapping[str, Mapping[str, Any]], deadline: float) -> bool:
        """An account reads only its own batches."""
        batches = [state["batch"] for state in deliveries.values() if "batch" in state]
        if not batches:
            return False
        response = self._ask(f"batches/{max(batches)}", deadline)
        if response.status not in (200, 404):
            raise Stop(_refusal(response))
        return http.is_number(response.at("data", "total"))

    def _submit(self, handover: Handover, resumed: bool) -> Report:
        urls = handover.urls
        response = self._post(handover, urls)
        limit = response.at("error", "details", "maximum_batch_size")
        if http.is_number(limit) and 0 < limit < len(urls):
            urls = urls[: int(limit)]
            response = self._post(handover, urls)
        while size := _affordable(response, len(urls)):
            urls = urls[:size]
            response = self._post(handover, urls)
        code = response.at("error", "code")
        told = response.at("data") or response.at("error", "details")
        batch = http.dig(told, "batch_id")
        if code == "IDEMPOTENCY_CONFLICT" and type(batch) is int:
            # This delivery made that batch, under another batch limit. Its rows say with what.
            return _accepted(batch, len(handover.urls), {})
        skipped = _listed(http.dig(told, "duplicates"), urls, SKIPPED)
        skipped |= _listed(http.dig(told, "invalid"), urls, INVALID)
        if response.status in (200, 201) and type(batch) is int:
            left_over = dict.fromkeys(handover.urls[len(urls) :], http.LEFT_OVER)
            return _accepted(batch, len(urls) - len(skipped), skipped | left_over)
        if resumed:
            absent = code in AFTER_REPLAY or http.dig(told, "minimum_batch_size")
        else:
            absent = response.turned_away or code in (*AFTER_REPLAY, "MAINTENANCE")
        if not absent:
            return Report(response.doubt())
        refusal = _refusal(response)
        if refusal.verdict is Verdict.QUOTA_SPENT:
            refusal = http.short_of_balance(refusal, len(handover.urls), "as many submissions")
        return Report(refusal, skipped)

    def _post(self, handover: Handover, urls: Sequence[str]) -> Response:
        key = {"Idempotency-Key": handover.name}
        return self._ask("submissions", handover.deadline, json={"urls": urls}, headers=key)

    def _ask(self, path: str, deadline: float, **request: Any) -> Response:
        """Once the upstream says that its allowance is used up, wait for the reset unasked."""
        account = (self.endpoint, self.api_key)
        if reset := rate_resets.get(account):
            wait = {"Retry-After": str(max(0, int(reset - time.time())) + 1)}
            return Response(429, wait, b"", "Waiting for the upstream's rate limit.", sent=False)
        url = f"{self.endpoint.removesuffix('/api/v2')}/api/v2/{path}"
        response = self.call("POST" if request else "GET", url, deadline, **request)
        stamp = response.headers.get("X-RateLimit-Reset", "")
        if response.headers.get("X-RateLimit-Remaining") == "0" and stamp.isdecimal():
            seconds = min(float(stamp) - time.time(), WINDOW_SECONDS + 1)
            rate_resets.put(account, time.time() + seconds, seconds)
        return response


def _accepted(batch: int, sent: int, others: Mapping[str, Outcome]) -> Report:
    return Report(http.ACCEPTED, others, {"batch": batch, "sent": sent, "read": 0})


def _affordable(response: Response, size: int) -> int:
    """After a refusal for credits, a smaller size to try, or 0. The price is not told."""
    if response.at("error", "code") != "INSUFFICIENT_CREDITS" or size == 1:
        return 0
    balance = response.at("error", "details", "balance")
    return (
        max(0, math.ceil(balance)) if http.is_number(balance) and balance <= size - 1 else size // 2
    )


def _listed(entries: Any, urls: Sequence[str], outcome: Outcome) -> dict[str, Outcome]:
    return dict.fromkeys(
        spelling.echoes(entries if isinstance(entries, list) else (), urls), outcome
    )


def _unanswered(response: Response) -> Outcome:
    """Being told to wait is no fault, and the batch is as it was."""
    return response.outcome(Verdict.ACCEPTED, "") if response.status == 429 else response.doubt()


def _refusal(response: Response) -> Outcome:
    match response.status, response.at("error", "code"):
        case _, "UNAUTHENTICATED" | "FORBIDDEN":
            return response.bad_credential()
        case 402, _:
            return response.no_balance()
        case 429, _:
            return response.busy()
        case 422, "NO_VALID_URLS" | "VALIDATION_ERROR":
            # Under the upstream's smallest batch, the URLs may next go with others.
            return response.outcome(Verdict.RETRY, http.UNAVAILABLE, Scope.URL)
    return response.fault()
