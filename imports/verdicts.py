"""Leaves out of an import's preview the pages that we have lately seen to be unindexable."""

from typing import NamedTuple

from imports.models import Import
from imports.preview import Preview
from sites.models import IndexedHost
from sites.verdicts import Cause
from submissions.ordering import choosing

_REASONS = {
    Cause.BROKEN: "When we last looked, it did not load or said “not found”.",
    Cause.REDIRECTED: "When we last looked, it redirected.",
    Cause.CANONICAL_ELSEWHERE: "When we last looked, it named another URL as its canonical.",
    Cause.NOINDEX: "When we last looked, it was marked noindex.",
    Cause.BLOCKED: "When we last looked, robots.txt blocked it.",
    Cause.NOT_A_PAGE: "It is no page, but a feed, an image or another file.",
}


class Sorted(NamedTuple):
    urls: list[str]
    left_out: list[str]
    checked: set[str]  # Among `urls`.


def apply(job: Import, urls: list[str], preview: Preview) -> Sorted:
    """A redirect's target or a canonical on the same site is taken in its page's place."""
    if not IndexedHost.objects.filter(account_id=job.account_id).exists():
        return Sorted(urls, [], set())
    looks = choosing.recent_looks(job.account_id)
    chooser = choosing.Chooser(job.account_id, 0, looks, choosing.on_same_site)
    result = Sorted([], [], set())
    for url, verdict, send, unchecked in chooser.choose(urls):
        if job.keep_unindexable:
            send, unchecked = url, verdict.cause == Cause.UNCHECKED
        if send != url:
            preview.leave_out("unindexable", url, _REASONS[Cause(verdict.cause)], verdict.cause)
            result.left_out.append(url)
        if send == url or (send and preview.is_new_stand_in(send)):
            result.urls.append(send)
            if not unchecked:
                result.checked.add(send)
    return result
