"""Providers that bill for each job and take no idempotency key, so a job is known by its name."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, ClassVar
from uuid import UUID

from core import options
from providers.adapter import CredentialCheck, Handover, Outcome, Report, Scope, Verdict
from providers.adapters import http, sifting
from providers.adapters.http import HttpAdapter, Response, Stop
from providers.past_jobs import JobContents, ListsJobs, PastJob

DROPPED = Outcome(Verdict.REJECTED, "The indexing provider dropped the URL as not valid.")
NOT_THERE = "No job has this delivery's name."
# Behind a gateway that has timed out, a provider can go on making a large job for minutes.
POLLS_BETWEEN_LOOKS = 10
_OUR_NAME = re.compile("([0-9a-f]{32})(?:x[0-9]+)*")


class TooLarge(Stop):
    """The provider refused a job for its size."""


@dataclass(frozen=True)
class Job:
    id: str
    size: int  # How many URLs it was sent.


class PaidAdapter(HttpAdapter, ListsJobs):
    settings = (http.API_KEY,)
    one_origin = False
    bills = True
    engines = ("Google",)
    max_in_flight = 4
    price: ClassVar[int] = 1  # Of a URL, in the provider's `currency`.
    currency: ClassVar[str] = "credit"

    @abstractmethod
    def create(self, name: str, urls: Sequence[str], deadline: float) -> str:
        """Start a job and return its id."""

    @abstractmethod
    def jobs(self, page: int, deadline: float) -> tuple[Iterable[tuple[Any, Any]], bool]:
        """One page of (name, id), from page 0 and newest first, and whether another follows."""

    @abstractmethod
    def progress(self, job: Job, handover: Handover) -> Report: ...

    @abstractmethod
    def balance(self, deadline: float) -> int:
        """How many URLs it pays for."""

    def probe(self, deadline: float) -> CredentialCheck:
        balance = self.balance(deadline)
        return CredentialCheck(True, f"It works, and pays for {balance:,} URLs.", (), balance)

    def cost_of_a_url(self) -> str:
        return self._price_of(1)

    def _price_of(self, urls: int) -> str:
        return f"{urls * self.price:,} {self.currency}{'s' * (urls * self.price > 1)}"

    def send(self, handover: Handover) -> Report:
        """Start one job, with as many of the first URLs as the provider will take."""
        urls, others = handover.urls, http.LEFT_OVER
        size = len(urls)
        while True:
            try:
                return self._start(handover, 0, size, others)
            except Stop as stop:
                refusal, too_large = stop.outcome, isinstance(stop, TooLarge)
            if refusal.verdict is Verdict.QUOTA_SPENT:
                paid_for = self._paid_for(size, handover.deadline)
                unpaid = len(urls) - paid_for
                price = self._price_of(unpaid)
                size, others = paid_for, http.short_of_balance(refusal, unpaid, price)
                if not size:
                    return Report(others)
            elif not sifting.refuses_urls(refusal):
                return Report(refusal)
            elif size > 1:
                size, others = size // 2, http.LEFT_OVER
            elif too_large:
                return Report(http.LEFT_OVER, {urls[0]: refusal})
            else:
                return self._start_with_another(handover, refusal)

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
                return Report(http.in_doubt(stop.outcome), state={"looked": looked, "page": page})
            for name, job_id in jobs:
                delivery, _, part = str(name).partition("x")
                if delivery == handover.name:
                    size, _, first = part.partition("x")
                    job = Job(str(job_id), int(size or len(handover.urls)))
                    return _accepted(job, handover, int(first or 0), http.LEFT_OVER)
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
            return Report(http.in_doubt(stop.outcome))

    def knows_any(self, deliveries: Mapping[str, Mapping[str, Any]], deadline: float) -> bool:
        for page in count():
            jobs, more = self.jobs(page, deadline)
            if any(str(name).partition("x")[0] in deliveries for name, _ in jobs):
                return True
            if not more:
                break
        return False

    def past_jobs(self, page: int, deadline: float) -> tuple[Sequence[PastJob], bool]:
        jobs, more = self.jobs(page, deadline)
        named = ((_OUR_NAME.fullmatch(str(name)), job_id) for name, job_id in jobs)
        return [PastJob(str(job_id), UUID(name[1])) for name, job_id in named if name], more

    def contents(self, job: PastJob, deadline: float) -> JobContents | None:
        raise Stop(Outcome(Verdict.UNKNOWN, detail="This adapter cannot read a job's URLs."))

    def job_id(self, state: Mapping[str, Any]) -> str:
        return str(state.get("job", ""))

    def _start(self, handover: Handover, first: int, size: int, others: Outcome) -> Report:
        """A job with only some of the URLs says which in its name, for `resume` to read."""
        part = f"x{size}" * (size < len(handover.urls)) + f"x{first}" * (first > 0)
        urls = handover.urls[first : first + size]
        job_id = self.create(handover.name + part, urls, handover.deadline)
        return _accepted(Job(job_id, size), handover, first, others)

    def _start_with_another(self, handover: Handover, refusal: Outcome) -> Report:
        """The first URL is refused even alone. If others are too, the refusal is for them all."""
        refused = {handover.urls[0]: refusal}
        for place in filter(None, sifting.samples(handover.urls)):
            try:
                report = self._start(handover, place, 1, http.LEFT_OVER)
            except Stop as stop:
                if stop.outcome.verdict is Verdict.UNKNOWN:
                    return Report(stop.outcome)  # `resume` counts places in the whole list.
                if not sifting.refuses_urls(stop.outcome):
                    return Report(stop.outcome, refused)
                refused[handover.urls[place]] = stop.outcome
            else:
                return Report(report.default, {**report.outcomes, **refused}, report.state)
        return Report(refusal, refused)

    def _paid_for(self, refused_size: int, deadline: float) -> int:
        """A smaller size that the balance covers, or 0."""
        try:
            balance = self.balance(deadline) if refused_size > 1 else 0
        except Stop:
            return 0
        return balance if 0 < balance < refused_size else 0


def contents(job: PastJob, urls: Sequence[str]) -> JobContents:
    return JobContents(urls, {"job": job.id, "size": len(urls)})


def job_of(state: Mapping[str, Any]) -> Job:
    return Job(state["job"], state["size"])


def is_id(value: Any) -> bool:
    return type(value) in (int, str) and bool(value)


def is_count(value: Any, expected: int) -> bool:
    """Numbers can come as strings."""
    return str(value) == str(expected)


def unexplained(response: Response) -> Outcome:
    return response.fault() if response.turned_away else response.doubt()


def handed_over(listed: Iterable[str], others: Outcome) -> Report:
    """Done, for just the URLs that the provider lists."""
    return Report(others, dict.fromkeys(listed, http.DONE))


def _accepted(job: Job, handover: Handover, first: int, others: Outcome) -> Report:
    left_out = dict.fromkeys([*handover.urls[:first], *handover.urls[first + job.size :]], others)
    return Report(http.ACCEPTED, left_out, {"job": job.id, "size": job.size})
