"""Digests that stay the same while a page only shows another date, token or count of views."""

import json
import re
import time
from collections.abc import Iterator
from typing import Any

from turbohtml import Document, Element
from xxhash import xxh3_64_hexdigest

_MONTH = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mär|mai|okt|dez|fév|avr|juin|juil|aoû|déc"
    r"|ene|abr|ago|dic)[^\W\d]{0,7}\.?"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_PASSING = re.compile(
    r"\b(?:"
    + "|".join(
        [
            r"(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?"
            r"(?=,? \w+\.? \w+,? \d{4})",
            r"\d{4}-\d\d-\d\d(?:t[\d:.]+(?:z|[+-][\d:]+)?)?",
            r"\d{4}[/.]\d\d?[/.]\d\d?|\d\d?[/.-]\d\d?[/.-]\d{4}|\d\d?/\d\d?/\d\d",
            r"\d{4}年\d\d?月\d\d?日",
            rf"{_DAY} (?:of |de )?{_MONTH},? (?:de )?\d{{4}}|{_MONTH} {_DAY},? \d{{4}}",
            r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?",
            r"(?:\d+|an?) (?:sec(?:ond)?|min(?:ute)?|hour|day|week|month|year)s? ago",
            r"just now|yesterday|today",
            r"\d[\d,.]{0,12}k?"
            r" (?:views|visits|visitors|likes|shares|comments?|people (?:are )?viewing)",
            r"in \d+\.\d+ ?(?:ms|s|seconds)",
            r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?P<epoch>\d{10})(?:\d{3}|\.\d+)?",
            r"(?=[a-z_]{0,40}\d)(?=\d{0,40}[a-z])[a-z\d_]{16,}",
        ]
    )
    + r")\b|© ?\d{4}(?: ?[-\N{EN DASH}] ?\d{4})?"
)
# Every match of that holds one of these, in which 0 is any digit. Each begins with a literal, and
# so is found a hundred times as fast.
_HINTS = tuple(
    map(
        re.compile,
        [
            rb"0(?:000|[:/]0|[a-z_]|(?<=[a-z_]0)|[,.]* (?:m?s\b|sec|vi|lik|sha|com|peo))",
            rb"go(?<=ago)",
            rb"just now",
            rb"y(?:(?<=today)|esterday)",
        ],
    )
)
_REACH = 60  # From a hint to either end of its match, in bytes.
_ASCII = bytes(range(128))
_FOLDED = bytes(32 if byte < 128 and chr(byte).isspace() else byte for byte in range(256)).lower()
_ZEROED = bytes.maketrans(b"123456789", b"000000000")
_SPACES = re.compile(rb"  +")
_PASSING_KEY = re.compile(r"date(?:Modified|Published)|priceValidUntil|interaction|commentCount")
_VERSION = re.compile(r"[?&](?:v|ver|t|_)=[\w.]+")


def of_text(text: str) -> str:
    """Empty if there is no text."""
    folded, pieces, done = _fold(text), list[bytes](), 0
    for start, end in _around_hints(folded):
        pieces += folded[done:start], _PASSING.sub(_what_lasts, folded[start:end].decode()).encode()
        done = end
    lasting = b"".join([*pieces, folded[done:]]).replace(b", ", b"").translate(None, b" ")
    return xxh3_64_hexdigest(lasting) if folded else ""


def _fold(text: str) -> bytes:
    """In lower case, with single spaces and ASCII digits. Bytes are far faster to work on."""
    data = text.encode()
    others = "".join(set(data.translate(None, _ASCII).decode()))
    if others != others.lower():
        data = text.lower().encode()
    for character in others:
        if character.isspace() or character.isdecimal():
            plain = b" " if character.isspace() else b"%d" % int(character)
            data = data.replace(character.encode(), plain)
    return _SPACES.sub(b" ", data.translate(_FOLDED)).strip()


def _around_hints(text: bytes) -> Iterator[tuple[int, int]]:
    """Stretches of whole words, in order and apart."""
    start = end = 0
    zeroed = text.translate(_ZEROED)
    for place in sorted([found.start() for hint in _HINTS for found in hint.finditer(zeroed)]):
        if place - _REACH > end:
            yield start, end
            start = max(end, text.rfind(b" ", end, place - _REACH))
        if place + _REACH > end and (end := text.find(b" ", place + _REACH)) < 0:
            end = len(text)
            break
    yield start, end


def _what_lasts(match: re.Match[str]) -> str:
    """Ten digits are a clock's only if they tell about the present time."""
    return match[0] if match["epoch"] and abs(int(match["epoch"]) - time.time()) > 86400 else ""


def of_content(content: Element) -> str:
    """The element is spoiled for any other use."""
    content.remove("time")
    return of_text(" ".join(content.stripped_strings))


def of_structured_data(document: Document) -> str:
    """Of JSON-LD, and of the microdata that the page does not show. Empty if there is none."""
    data: list[Any] = [
        {tag.attr("itemprop"): tag.attr("content")} for tag in document.select("meta[itemprop]")
    ]
    for script in document.select('script[type="application/ld+json" i]'):
        try:
            data.append(json.loads(script.text, object_hook=_lasting))
        except (ValueError, RecursionError):
            data.append(of_text(script.text))
    data = [_lasting(item) if isinstance(item, dict) else item for item in data]
    # Other dates stay: an event's is what its page is about.
    text = _VERSION.sub("", json.dumps(data, sort_keys=True))
    return xxh3_64_hexdigest(text.encode()) if data else ""


def _lasting(item: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in item.items() if not _PASSING_KEY.match(key)}
