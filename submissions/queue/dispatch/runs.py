"""How many deliveries one thread claims, sends in a row and settles together.

A provider that takes one host a call would otherwise cost two transactions a host. A run is sized
by how long the provider's last calls took, so that its place in flight soon comes free.
"""

from providers.routing.router import Route

SECONDS = 0.25
LONGEST_SECONDS = 1  # What is unsent by then is handed back.
MAX_DELIVERIES = 100
MAX_URLS = 1000

_seconds_a_call: dict[int, float] = {}


def may_share(route: Route) -> bool:
    """Where calls are counted, or cost money, each is claimed at the moment that it is made."""
    return not (route.bills or route.calls_per_minute or route.quota_key or route.probes)


def may_follow(route: Route, first: Route) -> bool:
    same = (route.provider_id, route.credential_id) == (first.provider_id, first.credential_id)
    return same and may_share(route)


def followers(route: Route) -> int:
    """The most deliveries that may follow one to this provider."""
    if not may_share(route):
        return 0
    seconds = _seconds_a_call.get(route.provider_id, SECONDS)
    return max(0, min(MAX_DELIVERIES, int(SECONDS / seconds)) - 1)


def spread(route: Route) -> int:
    """One follower for each so many that wait, or a short backlog would leave calls unused."""
    return 2 * route.max_in_flight


def note(provider_id: int, calls: int, seconds: float) -> None:
    _seconds_a_call[provider_id] = max(seconds / calls, SECONDS / MAX_DELIVERIES / 2)
