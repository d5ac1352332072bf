"""The one verdict on whether an engine could index a page."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db import models

from sites.looks import Look, Outcome

GOOGLE = "google"


class Cause(models.TextChoices):
    BROKEN = "broken"
    REDIRECTED = "redirected"
    CANONICAL_ELSEWHERE = "canonical_elsewhere", "Canonical elsewhere"
    NOINDEX = "noindex", "Marked noindex"
    BLOCKED = "blocked", "Blocked by robots.txt"
    NOT_A_PAGE = "not_a_page", "Not a page"
    EMPTY = "empty"
    DUPLICATE = "duplicate"
    UNCHECKED = "unchecked"


# A page with one of these is never sent where we choose the URLs.
HOLDING = frozenset(Cause.values) - {Cause.EMPTY, Cause.DUPLICATE, Cause.UNCHECKED}
INDEXABLE = frozenset(["", *Cause.values]) - HOLDING


class Verdict(NamedTuple):
    cause: str = ""  # A `Cause`, or empty for a page that can be indexed.
    detail: str = ""  # A clause, such as "it answered HTTP 404".
    stand_in: str = ""  # The URL that stands for it.

    @property
    def holds_back(self) -> bool:
        return self.cause in HOLDING


def judge(look: Look, engines: Sequence[str] = ()) -> Verdict:
    """For engines by name, or for Google. A page is held back only if none could index it."""
    verdicts = [_judge_for(look, engine) for engine in engines or [GOOGLE]]
    return next((verdict for verdict in verdicts if not verdict.holds_back), verdicts[0])


def _judge_for(look: Look, engine: str) -> Verdict:
    """In the order in which an engine meets the facts: it does not fetch what is blocked."""
    outcome, target = look.outcome, look.target
    if engine in look.blocked_for:
        return Verdict(Cause.BLOCKED.value, "robots.txt blocks it")
    if outcome == Outcome.REDIRECT:
        return Verdict(Cause.REDIRECTED.value, f"it redirects to {target}", target)
    if outcome == Outcome.FAILED:
        return Verdict(Cause.BROKEN.value, look.problem)
    if outcome == Outcome.SAYS_NOT_FOUND:
        return Verdict(Cause.BROKEN.value, 'it says "not found", though it answers HTTP 200')
    if outcome == Outcome.OTHER_FILE:
        return Verdict(Cause.NOT_A_PAGE.value, f"it is no page, but {look.problem}")
    if engine in look.noindex_for:
        return Verdict(Cause.NOINDEX.value, "it is marked noindex")
    if target:
        return Verdict(Cause.CANONICAL_ELSEWHERE.value, f"its canonical URL is {target}", target)
    if outcome == Outcome.EMPTY:
        return Verdict(Cause.EMPTY.value, "it has no content")
    if outcome != Outcome.PAGE:
        return Verdict(Cause.UNCHECKED.value, look.problem or "we have not fetched it")
    if look.is_duplicate:
        return Verdict(Cause.DUPLICATE.value, "another page of the site has the same content")
    return Verdict()
