"""Sorts a source's entries into those that would be charged for and those left out, with why."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

from xxhash import xxh3_128_intdigest

from core.errors import Refusal
from core.urls import InvalidUrl, normalize, trim
from fetching.sitemaps.reader import Walk

MAX_URLS = 1_000_000
# Counts invalid and repeated entries too: a backlink export names one target many times.
MAX_ENTRIES = 5 * MAX_URLS
MAX_WARNINGS = 100
EXAMPLES = 10
EXAMPLE_LENGTH = 300
JOINERS = "\u200c\u200d"  # Unprintable to Python, but part of Persian words and of emoji.
COUNTS = ("invalid", "repeated", "under_way", "unindexable", "stand_ins", "unchecked")
STAND_IN = 1  # Flipped in a URL's hash, it says that the URL was taken in another's place.

REPEATED = "It repeats an earlier entry."


@dataclass(frozen=True)
class Notice:
    """Something that the person confirming should know, such as a part that could not be read."""

    message: str


@dataclass(frozen=True)
class Rejected:
    """An entry that its reader knows to be wrong, however valid it looks."""

    entry: str
    reason: str


@dataclass(frozen=True)
class Unindexable(Rejected):
    """A valid URL that its own row calls unindexable. Its owner can put it back."""

    cause: str


class Findings(dict[str, Any]):
    """Fields of the import that its reader fills in."""


# While a reader has nothing to give, it yields "" now and then, which keeps its lease.
# One that goes on to sitemaps on the web yields its `Walk` first.
Entries = Generator[str | Notice | Rejected | Findings | Walk, None, None]


@dataclass
class Preview:
    entries: int = 0
    accepted: int = 0
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(COUNTS, 0))
    reasons: dict[str, dict[str, Any]] = field(default_factory=dict)
    sample: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unlisted_warnings: int = 0
    findings: dict[str, Any] = field(default_factory=dict)
    seen: set[int] = field(default_factory=set)

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> "Preview":
        reasons = {group["reason"]: group for group in stored.get("reasons", ())}
        counts = dict.fromkeys(COUNTS, 0) | stored.get("counts", {})
        values: dict[str, Any] = stored | {"reasons": reasons, "counts": counts}
        return cls(**values)

    def stored(self) -> dict[str, Any]:
        """All but `seen`, for a later slice of reading."""
        values = {name: value for name, value in vars(self).items() if name != "seen"}
        return values | {"reasons": list(self.reasons.values())}

    def sift(self, entry: str) -> str | None:
        """The entry's normal form, if it is valid and new."""
        if not (entry := trim(entry)):
            return None
        self.entries += 1
        try:
            url = normalize(entry)
        except InvalidUrl as error:
            self.leave_out("invalid", entry, str(error))
            return None
        digest = xxh3_128_intdigest(url.encode())
        if digest in self.seen:
            self.leave_out("repeated", entry, REPEATED)
            return None
        self.seen.add(digest)
        if len(self.seen) > MAX_URLS:
            raise Refusal(f"It holds more than {MAX_URLS:,} URLs. Import it in parts.")
        if self.counts["stand_ins"] and digest ^ STAND_IN in self.seen:
            self.counts["stand_ins"] -= 1  # It is accepted already, and now in its own right.
            return None
        return url

    def is_new_stand_in(self, url: str) -> bool:
        digest = xxh3_128_intdigest(url.encode())
        if is_new := self.seen.isdisjoint((digest, digest ^ STAND_IN)):
            self.seen.add(digest ^ STAND_IN)
            self.counts["stand_ins"] += 1
        return is_new

    def note(self, remark: Notice | Rejected | Findings) -> None:
        if isinstance(remark, Notice):
            self.warn(remark.message)
        elif isinstance(remark, Unindexable):
            self.entries += 1
            self.leave_out("unindexable", trim(remark.entry), remark.reason, remark.cause)
        elif isinstance(remark, Rejected):
            self.entries += 1
            self.leave_out("invalid", trim(remark.entry), remark.reason)
        else:
            self.findings |= remark

    def accept(self, urls: list[str]) -> None:
        self.accepted += len(urls)
        self.sample += urls[: EXAMPLES - len(self.sample)]

    def leave_out(self, kind: str, entry: str, reason: str, cause: str | None = None) -> None:
        if self.entries > MAX_ENTRIES:
            raise Refusal(f"It holds more than {MAX_ENTRIES:,} entries. Import it in parts.")
        self.counts[kind] += 1
        if reason not in self.reasons:
            group: dict[str, Any] = {"kind": kind, "reason": reason, "count": 0, "examples": []}
            self.reasons[reason] = group | ({"cause": str(cause)} if cause else {})
        group = self.reasons[reason]
        group["count"] += 1
        if len(group["examples"]) < EXAMPLES:
            group["examples"].append(storable(entry, EXAMPLE_LENGTH))

    def warn(self, message: str) -> None:
        if len(self.warnings) < MAX_WARNINGS:
            self.warnings.append(storable(message, 3000))
        else:
            self.unlisted_warnings += 1

    def fields(self) -> dict[str, Any]:
        """As an import stores it."""
        more = [f"And {self.unlisted_warnings:,} more."] if self.unlisted_warnings else []
        return {
            "entries": self.entries,
            "accepted": self.accepted,
            **self.counts,
            **self.findings,
            "reasons": list(self.reasons.values()),
            "sample": self.sample,
            "warnings": self.warnings + more,
        }


def storable(text: str, length: int) -> str:
    """A stranger's text, cut short, and without what a database or a terminal cannot take."""
    shown = "".join(c if c.isprintable() or c in JOINERS else " " for c in text[:length])
    return shown if len(text) <= length else f"{shown[:-1]}…"
