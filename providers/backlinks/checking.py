"""Fetching the pages that should link to a target, each week."""

import time
from collections import defaultdict
from datetime import timedelta
from typing import Any

from django.utils import timezone

from accounts.free_allowance import fetches
from core.jobs.leases import FREE, Lease
from core.jobs.runner import Kind
from core.text import printable
from core.urls import origin_of
from fetching import engine_robots
from fetching.fetcher import Disallowed, FetchFailed
from fetching.html.parser import Unreadable
from fetching.html.parser_process import Wanted
from fetching.links import key_of
from fetching.pages import PageLoader
from providers.models import Backlink, LinkState
from sites import checking, looking
from sites.looks import Look, Outcome

TASK = "check_backlinks"
EVERY = timedelta(days=7)
AFTER_FAILURE = timedelta(days=1)
SHARE = fetches.Share.UNPROVED
NOT_FOLLOWED = {"nofollow", "sponsored", "ugc"}
MAX_REL_LENGTH = 200


class _Round:
    def __init__(self, lease: Lease[Backlink]) -> None:
        self.lease = lease
        self.waiting: dict[str, list[Backlink]] = defaultdict(list)
        self.found: dict[int, dict[str, Any]] = {}
        for link in lease.jobs:
            self.waiting[link.url].append(link)

    async def look(self, loader: PageLoader, url: str) -> looking.Seen:
        links = self.waiting[url]
        try:
            loaded = await loader.load(url, wanted=Wanted(link_rels=True))
        except Disallowed:
            problem = "robots.txt does not let our robot fetch it"
            return looking.Seen(Look(url, Outcome.UNREAD, problem=problem))
        except (FetchFailed, Unreadable) as failure:
            return looking.Seen(Look(url, Outcome.FAILED, problem=str(failure)))
        look = looking.look_of(loaded.reply.url, loaded, fingerprinted=False)._replace(url=url)
        if look.outcome == Outcome.PAGE and (parsed := loaded.parsed):
            headers = (("robots", value) for value in loaded.reply.all_headers("X-Robots-Tag"))
            closed = parsed.nofollow or "google" in engine_robots.not_following(headers)
            by_key = defaultdict(list)
            for href, rel in parsed.link_rels:
                by_key[key_of(href)].append(rel.lower().split())
            for link in links:
                if rels := by_key.get(key_of(link.target)):
                    best = min(rels, key=lambda words: len(NOT_FOLLOWED.intersection(words)))
                    self.found[link.pk] = {
                        "state": LinkState.LINKED,
                        "rel": printable(" ".join(best))[:MAX_REL_LENGTH],
                        "followed": not closed and NOT_FOLLOWED.isdisjoint(best),
                        "linked_at": timezone.now(),
                    }
                elif not parsed.in_part:
                    self.found[link.pk] = {"state": LinkState.MISSING}
        return looking.Seen(look)

    def take(self, looks: list[Look]) -> bool:
        if self.waiting:
            self.lease.renew()
        now = timezone.now()
        for look in looks:
            for link in self.waiting.pop(look.url):
                found = self.found.get(link.pk) or _unread(look)
                wait = AFTER_FAILURE if found["state"] == LinkState.UNREADABLE else EVERY
                blank = {"rel": "", "followed": None, "problem": "", "checked_at": now}
                # A link that was removed meanwhile matches no row.
                self.lease.of(link).held.update(lease=FREE, due_at=now + wait, **blank | found)
        return bool(self.waiting) and not self.lease.over()


def _unread(look: Look) -> dict[str, Any]:
    if look.is_missing or look.outcome == Outcome.SAYS_NOT_FOUND:
        return {"state": LinkState.GONE}
    failed = look.outcome in (Outcome.FAILED, Outcome.UNREAD) and look.problem
    problem = failed or "we could not read all of it as a web page"
    return {"state": LinkState.UNREADABLE, "problem": printable(problem)}


def _check(lease: Lease[Backlink]) -> None:
    account_id, round = lease.job.account_id, _Round(lease)
    if not fetches.left(account_id, SHARE):
        lease.release(fetches.renews_at())
        return
    urls = list(round.waiting)
    postponed = checking.look_at_all(account_id, urls, round.take, look=round.look, share=SHARE)
    for url, links in round.waiting.items():
        wait = timedelta(seconds=max(0, postponed.get(origin_of(url), 0) - time.time()))
        lease.of(*links).held.update(lease=FREE, due_at=timezone.now() + wait)


CHECKING = Kind(
    TASK,
    lambda: Backlink.objects.filter(account__is_active=True),
    _check,
    threads=8,
    share=1,
    batch=200,
)
