"""Whether a noindex or a robots.txt rule has shut Google out of a whole site."""

from collections import Counter

from sites import inventory, lists
from sites.verdicts import Cause
from watches import incidents
from watches.models import Trouble, Watch

# Sites close many linked pages on purpose, but few that they list in a sitemap.
OF_LISTED, OF_ALL = 0.5, 0.8
SAMPLE = 20
_WORDS = {
    Trouble.NOINDEX: "are marked noindex",
    Trouble.BLOCKED: "are blocked for Google by robots.txt",
}
_COULD_BE_INDEXED = ("", Cause.EMPTY, Cause.DUPLICATE, Cause.NOINDEX, Cause.BLOCKED)


def note(watch: Watch, home_url: str, seen_now: Counter[str]) -> None:
    """A site too large for one round is judged by its home page and by what this round saw."""
    groups = lists.groups(watch.host_id).filter(cause__in=_COULD_BE_INDEXED)
    listed = lists.count_by(groups.filter(in_sitemap=True), "cause")
    causes, share = (listed, OF_LISTED) if listed else (lists.count_by(groups, "cause"), OF_ALL)
    home = inventory.read(watch.account_id, [home_url]).get(home_url)
    sample = sum(seen_now[cause] for cause in _COULD_BE_INDEXED)
    known = set(incidents.open_ones(watch).values_list("kind", flat=True))
    for kind, words in _WORDS.items():
        count = causes[kind]
        spreading = kind in known or (sample >= SAMPLE and seen_now[kind] >= OF_ALL * sample)
        holds = count > share * causes.total() or (home and home.cause == kind and spreading)
        message = f"{count:,} of the {causes.total():,} pages that we have seen {words}."
        incidents.note(watch, kind, message if holds else "", count)
