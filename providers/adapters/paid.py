"""Providers that bill for each job and take no idempotency key, so a job is known by its name."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from core import options
from providers.adapter import Handover, Outcome, Report, Scope, Verdict
from providers.adapters import http
from providers.adapters.http import HttpAdapter, Response, Stop

DROPPED = Outcome(Verdict.REJECTED, "The indexing provider dropped the URL as not valid.")
NOT_THERE = "No job has this delivery's name."
# Behind a gateway that has timed out, a provider can go on making a large job for minutes.
POLLS_BETWEEN_LOOKS = 10


class TooLarge(Stop):
    """The provider refused a job for its size."""


@dataclass(frozen=True)
class Job:
    id: str
    size: int  # How many URLs it was sent.


class PaidAdapter(HttpAdapter):
    settings = (http.API_KEY,)
    one_origin = False
    bills = True
    engines = ("Google",)
    max_in_flight = 4

    @abstractmethod
    def create(self, name: str, urls: Sequence[str], deadline: float) -> str:
        """Start a job and return its id."""

    @abstractmethod
    def jobs(self, page: int, deadline: float) -> tuple[Iterable[tuple[Any, Any]], bool]:
        """One page of (name, id), from page 0, and whether another follows."""

    @abstractmethod
    def progress(self, job: Job, handover: Handover) -> Report: ...

    def send(self, handover: Handover) -> Report:
        size = len(handover.urls)
        while True:
            # A job with only the first URLs says so in its name, for `resume` to read.
            name = handover.name if size == len(handover.urls) else f"{handover.name}x{size}"
            try:
                job_id = self.create(name, handover.urls[:size], handover.deadline)
            except Stop as stop:
                if not isinstance(stop, TooLarge) or size == 1:
                    rejected = stop.outcome.verdict is Verdict.REJECTED
                    left_over = handover.urls[size:] if rejected else ()
                    return Report(stop.outcome, dict.fromkeys(left_over, http.LEFT_OVER))
                size //= 2
            else:
                return _accepted(Job(job_id, size), handover)

    def resume(self, handover: Handover) -> Report:
        if "job" in handover.state:
            return self.poll(handover)
        looked = handover.state.get("looked", False)
        page, more = handover.state.get("page", 0), True
        while more:
            try:
                jobs, more = self.jobs(page, handover.deadline)
            except Stop as stop:
                # New jobs only push ours to a later page, so a long search can go on from here.
                return Report(_in_doubt(stop), state={"looked": looked, "page": page})
            for name, job_id in jobs:
                delivery, _, size = str(name).partition("x")
                if delivery == handover.name:
                    return _accepted(Job(str(job_id), int(size or len(handover.urls))), handover)
            page += 1
        if looked:
            return Report(Outcome(Verdict.RETRY, http.UNAVAILABLE, NOT_THERE, scope=Scope.PROVIDER))
        until = http.after(POLLS_BETWEEN_LOOKS * options.current().poll_seconds)
        outcome = Outcome(Verdict.UNKNOWN, http.UNCONFIRMED, NOT_THERE, until)
        return Report(outcome, state={"looked": True})

    def poll(self, handover: Handover) -> Report:
        try:
            return self.progress(job_of(handover.state), handover)
        except Stop as stop:
            return Report(_in_doubt(stop))


def job_of(state: Mapping[str, Any]) -> Job:
    return Job(state["job"], state["size"])


def is_id(value: Any) -> bool:
    return type(value) in (int, str) and bool(value)


def is_count(value: Any, expected: int) -> bool:
    """Numbers can come as strings."""
    return str(value) == str(expected)


def unexplained(response: Response) -> Outcome:
    return response.fault() if response.turned_away else response.doubt()


def handed_over(listed: Iterable[Any], urls: Sequence[str], others: Outcome) -> Report:
    """Done, for just the URLs that the provider lists."""
    known = set(map(http.our_spelling, listed))
    return Report(others, {url: http.DONE for url in urls if url in known})


def _accepted(job: Job, handover: Handover) -> Report:
    left_over = dict.fromkeys(handover.urls[job.size :], http.LEFT_OVER)
    return Report(http.ACCEPTED, left_over, {"job": job.id, "size": job.size})


def _in_doubt(stop: Stop) -> Outcome:
    return replace(stop.outcome, verdict=Verdict.UNKNOWN, reason=http.UNCONFIRMED)
