"""Search engines, which are what a customer buys. A set of them is an integer with a bit for each.

A provider that states no engines still reaches something. Minus its id stands for that, so a URL
that is promised it can go to no other provider.
"""

from collections.abc import Iterable
from typing import Annotated

from core.api.shapes import Kind
from core.errors import Refusal

# The positions are stored, so a new engine goes at the end.
NAMES = ("google", "bing", "yandex", "naver", "seznam", "yep", "baidu")
CHOICES = [(name, name.title()) for name in NAMES]
BITS = {name: 1 << position for position, name in enumerate(NAMES)}
ALL = sum(BITS.values())
MAX_NAMED = 20
ORDERED = "The engines that must be told. Left out or empty, routing chooses them."


def parse(chosen: Iterable[str]) -> int:
    """What an order or an operator named, in any letter case."""
    typed = [name.strip().lower() for name in chosen]
    if unknown := [name for name in typed if name not in BITS]:
        message = f"{unknown[0][:50]!r} is no engine that we know. They are: {', '.join(NAMES)}."
        raise Refusal(message, field="engines")
    return known_among(typed)


def known_among(labels: Iterable[str]) -> int:
    return sum({BITS.get(label.lower(), 0) for label in labels})


def names(engines: int) -> list[str]:
    return [name for name, bit in BITS.items() if engines > 0 and engines & bit]


# A set of engines in a shape.
Engines = Annotated[list[str], Kind(choices=NAMES, max=MAX_NAMED, spell=names, parse=parse)]


def in_words(engines: int, joint: str = "and") -> str:
    """Such as "Google and Bing"."""
    *others, last = [name.title() for name in names(engines)] or [""]
    return f"{', '.join(others)} {joint} {last}" if others else last


def less(engines: int, told: int) -> int:
    """Those of a set that are still to be told."""
    if engines < 0:
        return 0 if told == engines else engines
    return engines & ~max(told, 0)
