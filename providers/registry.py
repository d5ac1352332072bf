from functools import cache
from importlib.metadata import entry_points

from core.errors import Refusal
from providers.adapter import Adapter

GROUP = "crawlme.providers"
SANDBOX = "sandbox"
INDEXNOW = "indexnow"


def kinds() -> list[str]:
    """The kinds that an operator can add. The sandbox is built in."""
    return sorted(entry_points(group=GROUP).names - {SANDBOX})


@cache
def adapter_class(kind: str) -> type[Adapter]:
    for entry in entry_points(group=GROUP, name=kind):
        return entry.load()  # type: ignore[no-any-return]
    raise Refusal(f"There is no provider kind {kind!r}. The kinds are: {', '.join(kinds())}.")
