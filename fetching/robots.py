"""robots.txt as RFC 9309 and Google read it, and the files that a fetcher has read."""

import math
import re
from collections import defaultdict
from contextlib import suppress
from functools import cached_property

from protego import Protego

from core.http.outbound import USER_AGENT
from fetching import engine_robots

OUR_NAMES = (USER_AGENT.partition("/")[0].lower(),)
MAX_KEPT_CHARACTERS = 2 * 2**20  # A site can have subdomains without end.
ENTRY_CHARACTERS = 1000  # What even an empty file counts as.

# With the misspellings, and the missing colon, that Google forgives.
_LINE = re.compile(
    r"[ \t]*(?:(?P<agent>user[- ]?agent)|(?P<rule>allow|diss?all?ow|diasllow|disallaw)"
    r"|(?P<delay>crawl[- ]delay)|(?P<sitemap>site-?maps?))(?:[ \t]*:|[ \t])([^#]*)",
    re.IGNORECASE,
)
_PRODUCT_TOKEN = re.compile(r"\*(?!\S)|[a-z_-]*")


class Rules:
    """Protego matches URLs. Groups are told apart here, because it does that unlike Google.

    An agent's name ends where its product token does, and has to match whole. Only a rule ends a
    group's list of agents; a Crawl-delay is for those that are named directly above it.
    """

    def __init__(self, text: str) -> None:
        self.sitemaps: list[str] = []
        self._groups: dict[str, list[list[str]]] = defaultdict(list)
        self._delays: dict[str, float] = {}
        self._matchers: dict[tuple[str, ...], Protego | None] = {}  # None for no rules.
        rules: list[str] = []
        above: set[str] = set()
        last = None
        for line in filter(None, map(_LINE.match, re.split(r"[\r\n]", text))):
            value = line[5].strip()
            if line["sitemap"]:
                self.sitemaps += filter(None, [value])
                continue
            if line["agent"]:
                rules = [] if rules else rules
                above = above if last and last["agent"] else set()
                name = _PRODUCT_TOKEN.findall(value.lower())[0]
                above.add(name)
                if not (groups := self._groups[name]) or groups[-1] is not rules:
                    groups.append(rules)
            elif line["rule"]:
                rules.append(f"{line['rule']}: {value}")
            else:
                self._note_delay(above & {*OUR_NAMES, "*"}, value)
            last = line
        self.crawl_delay = self._delays.get(self._group_of(OUR_NAMES), 0.0)

    def allows_us(self, url: str) -> bool:
        return self._allows(url, OUR_NAMES)

    def allows_engine(self, url: str, engine: str) -> bool:
        return self._allows(url, engine_robots.NAMES[engine])

    def blocked_engines(self, url: str) -> frozenset[str]:
        blocked = (engines for name, engines in self._obeying if not self._allows(url, (name,)))
        return frozenset().union(*blocked)

    @cached_property
    def _obeying(self) -> list[tuple[str, set[str]]]:
        """Each group with its engines. Most share one, which need be asked only once."""
        engines = defaultdict(set)
        for engine, names in engine_robots.NAMES.items():
            engines[self._group_of(names)].add(engine)
        return [(name, its) for name, its in engines.items() if name in self._groups]

    def _allows(self, url: str, names: tuple[str, ...]) -> bool:
        if names not in self._matchers:
            groups = self._groups.get(self._group_of(names), [])
            lines = ["user-agent: *", *(rule for rules in groups for rule in rules)]
            self._matchers[names] = Protego.parse("\n".join(lines)) if lines[1:] else None
        matcher = self._matchers[names]
        return matcher is None or matcher.can_fetch(url, "*")

    def _group_of(self, names: tuple[str, ...]) -> str:
        return next((name for name in names if name in self._groups), "*")

    def _note_delay(self, names: set[str], value: str) -> None:
        with suppress(ValueError):
            if 0 <= float(value) < math.inf:
                self._delays |= dict.fromkeys(names, float(value))


class KnownRules:
    def __init__(self, files: dict[str, str]) -> None:
        self.files = files
        self.sizes_read: dict[str, int] = {}  # By origin, of those forgotten too.
        self.parsed: dict[str, Rules] = {}
        self.size = sum(ENTRY_CHARACTERS + len(text) for text in files.values())

    def of(self, origin: str) -> Rules | None:
        if origin not in self.parsed and origin in self.files:
            self.parsed[origin] = Rules(self.files[origin])
        return self.parsed.get(origin)

    def add(self, origin: str, text: str) -> Rules:
        self.size += ENTRY_CHARACTERS + len(text)
        while self.size > MAX_KEPT_CHARACTERS and self.files:
            oldest = next(iter(self.files))
            self.size -= ENTRY_CHARACTERS + len(self.files.pop(oldest))
            self.parsed.pop(oldest, None)
        self.files[origin], self.sizes_read[origin] = text, len(text)
        rules = self.parsed[origin] = Rules(text)
        return rules
