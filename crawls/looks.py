"""What a crawl saw, as looks that the verdict can judge and the inventory can keep."""

from collections.abc import Iterator
from functools import cache

from core.urls import origin_of
from crawls.models import Crawl
from crawls.results import Result
from fetching.links import key_of, without_tracking
from fetching.robots import Rules
from sites.looks import Look, Outcome
from sites.verdicts import judge


def cause_of(result: Result) -> str:
    """For a list of results: the cause that holds back an opened URL, robots.txt apart."""
    *_, look = looks = list(Looks(None).of(result))
    moved = len(looks) > 1 and result.number and key_of(look.url) != key_of(result.url)
    verdict = judge(looks[0] if moved else look)
    return verdict.cause if verdict.holds_back else ""


class Looks:
    def __init__(self, crawl: Crawl | None) -> None:
        """Without the crawl, there is no robots.txt to go by."""
        files = crawl.notes.get("robots_files", {}) if crawl else {}
        self.at = crawl.created_at if crawl else None
        self._rules = cache(lambda origin: Rules(files.get(origin, "")))

    def of(self, result: Result) -> Iterator[Look]:
        """Of the result's URL, and then of where it led, if we followed it there."""
        url, final = without_tracking(result.url), without_tracking(result.final_url)
        if final != url:
            yield self.unopened(url)._replace(outcome=Outcome.REDIRECT, target=final)
        if not result.seen_as:
            if final == url:
                yield self.unopened(url)
            return
        outcome = Outcome(result.seen_as)
        problem = result.media_type if outcome == Outcome.OTHER_FILE else result.problem
        yield Look(
            final,
            outcome,
            result.http_status,
            result.points_to or "",
            "" if outcome == Outcome.PAGE else problem or "",
            frozenset((result.noindex_for or "").split()),
            self._rules(origin_of(final)).blocked_engines(final),
            at=self.at,
        )

    def unopened(self, url: str) -> Look:
        return Look(url, blocked_for=self._rules(origin_of(url)).blocked_engines(url), at=self.at)
