"""What a crawler's export, such as Screaming Frog's, says of the page in each of its rows."""

import re
from collections.abc import Sequence

from core.urls import trim
from imports.files.layout import Layout
from sites.looking import is_other_file
from sites.verdicts import Cause

# Beside other columns of URLs, such as a link's source, the facts may be about another page.
_OWN_ADDRESS = ("address", "url", "page url", "adresse", "dirección", "indirizzo")
_HEADINGS = {
    "status": ("status code", "http status code", "http status", "statuscode"),
    "type": ("content type", "content-type", "content"),
    "indexable": ("indexability", "indexable", "is indexable page"),
    "why": ("indexability status",),
}
_NO = ("non-indexable", "not indexable", "no", "false")
_WHY = {
    "robots": Cause.BLOCKED,
    "redirect": Cause.REDIRECTED,
    "canonical": Cause.CANONICAL_ELSEWHERE,
    "error": Cause.BROKEN,
    "response": Cause.BROKEN,
}
_REDIRECT, _FAILURE = re.compile(r"30[12378]"), re.compile(r"(?!429)[45]\d\d")
_NO_FRACTION = re.compile(r"[.,]0+$")
_MEDIA_TYPE = re.compile(r"[a-z]+/[\w.+-]+")


class Audit:
    """It is false for a table that has no such facts about this column."""

    def __init__(self, layout: Layout, column: int) -> None:
        headings = [trim(heading).lower() for heading in layout.header]
        self.columns = {
            fact: next(headings.index(name) for name in names if name in headings)
            for fact, names in _HEADINGS.items()
            if layout.heading(column).lower() in _OWN_ADDRESS and set(names) & set(headings)
        }

    def __bool__(self) -> bool:
        return bool(self.columns)

    def cause(self, row: Sequence[str]) -> str:
        """Why the row's page cannot be indexed, or nothing."""
        cells = {fact: trim(row[n]).lower() for fact, n in self.columns.items() if n < len(row)}
        status, kind, indexable, why = (cells.get(fact, "") for fact in _HEADINGS)
        # A data frame writes 404.0 once any row lacks a status.
        status = _NO_FRACTION.sub("", status)
        if _REDIRECT.fullmatch(status):
            return Cause.REDIRECTED
        if _FAILURE.fullmatch(status):
            return Cause.BROKEN
        if (media_type := _MEDIA_TYPE.match(kind)) and is_other_file(media_type[0]):
            return Cause.NOT_A_PAGE
        if indexable in _NO and status != "429":
            return next((cause for word, cause in _WHY.items() if word in why), Cause.NOINDEX)
        return ""
