"""Each app's `audit` module registers checks here; a check yields one line for each breach."""

import time
from collections.abc import Callable, Iterator

from django.db.models import Max, Min, Model
from django.utils.module_loading import autodiscover_modules

from core.jobs.purging import pause_after_step

DUTY = 0.5  # The share of its time that the audit works, which leaves room for requests.

Check = Callable[[], Iterator[str]]
_CHECKS: list[Check] = []


def check(function: Check) -> Check:
    """Checks run beside traffic, so each comparison must be made by one statement."""
    _CHECKS.append(function)
    return function


def breaches() -> Iterator[str]:
    autodiscover_modules("audit")
    for function in _CHECKS:
        yield from function()


def id_ranges(model: type[Model], size: int) -> Iterator[tuple[int, int]]:
    """Inclusive ranges that cover the table, to keep each statement short."""
    bounds = model._default_manager.aggregate(low=Min("pk"), high=Max("pk"))
    if bounds["low"] is not None:
        for start in range(bounds["low"], bounds["high"] + 1, size):
            began = time.monotonic()
            yield start, start + size - 1
            if start + size <= bounds["high"]:
                pause_after_step(began, DUTY)
