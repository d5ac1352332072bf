"""Finding the URLs at fault, where a provider refuses a whole call for one of them."""

import time
from collections.abc import Callable, Sequence
from random import Random

from providers.adapter import Outcome, Report, Scope, Verdict
from providers.adapters.http import LEFT_OVER, UNAVAILABLE

SAMPLES = 16  # If this many are each refused alone, the refusal is not about the URLs.
MOST_CALLS = 64  # For one handover. What is then undecided goes in the next.
TOO_SLOW = Outcome(Verdict.RETRY, UNAVAILABLE, "No time was left to look for the refused URL.")


def refuses_urls(outcome: Outcome) -> bool:
    return outcome.verdict is Verdict.REJECTED and outcome.scope is Scope.URL


def samples(urls: Sequence[str]) -> list[int]:
    """Places from all over the list, since URLs with one fault tend to come together."""
    return Random(urls[0]).sample(range(len(urls)), min(SAMPLES, len(urls)))


def sift(
    urls: Sequence[str], submit: Callable[[Sequence[str]], Outcome], deadline: float
) -> Report:
    """Submit the URLs. If they are refused, find one that is taken, then halve the rest."""
    started = time.monotonic()
    outcome = submit(urls)
    if len(urls) == 1 or not refuses_urls(outcome):
        return Report(outcome)
    last_start = deadline - 2 * (time.monotonic() - started)
    outcomes: dict[str, Outcome] = {}
    parts: list[Sequence[str]] = [[urls[place]] for place in samples(urls)]
    halving = False
    for _ in range(MOST_CALLS - 1):
        if not parts:
            return Report(outcome, outcomes)
        if time.monotonic() > last_start:
            break
        outcome = submit(part := parts.pop())
        taken = outcome.verdict in (Verdict.DONE, Verdict.ACCEPTED)
        if not (taken or refuses_urls(outcome)):
            return Report(outcome, outcomes)
        if taken or len(part) == 1:
            outcomes |= dict.fromkeys(part, outcome)
        else:
            parts += _halves(part)
        if taken and not halving:
            halving, parts = True, _halves([url for url in urls if url not in outcomes])
    return Report(LEFT_OVER if outcomes else TOO_SLOW, outcomes)


def _halves(urls: Sequence[str]) -> list[Sequence[str]]:
    """The first half last, as on a stack."""
    middle = len(urls) // 2
    return [half for half in (urls[middle:], urls[:middle]) if half]
