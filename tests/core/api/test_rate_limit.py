"""The same window in memory and, with the production stores, in Redis."""

from datetime import timedelta

import time_machine
from django.utils import timezone

from core.api.rate_limit import hit


def test_the_window_counts_costs_slides_and_follows_a_new_limit(store, caplog):
    start = timezone.now().replace(microsecond=0)
    first_ends = start.timestamp() + 60
    with time_machine.travel(start, tick=False) as clock:
        assert hit("a", 5, cost=0) == (True, 5, 5, first_ends)
        assert hit("a", 5, cost=2) == (True, 5, 3, first_ends)
        clock.shift(timedelta(seconds=30))
        assert hit("a", 5, cost=4) == (False, 5, 3, first_ends)
        assert hit("a", 5, cost=3) == (True, 5, 0, first_ends)
        assert not hit("a", 2).allowed
        assert hit("b", 5).remaining == 4
        clock.shift(timedelta(seconds=31))
        assert hit("a", 5) == (True, 5, 1, first_ends + 30)

    assert "Redis failed" not in caplog.text
