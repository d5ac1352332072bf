"""Reading and writing pages in bulk. Every write keeps verdicts, counts and history in step.

Never write in intake's transaction. Hosts are locked after a job's own row, and last of all.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.free_allowance import storage
from accounts.models import Account
from core.db import sql
from core.urls import host_of
from sites import counts, history, page_rows
from sites.history import Note
from sites.looks import Look
from sites.models import IndexState, Page, PageGroup, Source
from sites.page_rows import Edit
from sites.verdicts import HOLDING, Cause, judge

AT_ONCE = 500  # Pages in a transaction, and so in a row of history.
MAX_PAGES = 2_000_000  # On a host. Beyond it, only pages that the customer names are added.
PAGE_BYTES = 500  # What a page counts as in the free storage, until it is sent.


class Change(NamedTuple):
    page: Page
    is_new: bool
    happened: list[str]  # Each a `Happening` that its history gained.


@storage.store("pages")
def _unpaid_bytes(accounts: QuerySet[Account]) -> int:
    unsent = PageGroup.objects.filter(host__account__in=accounts, sent=False)
    return PAGE_BYTES * storage.total(unsent, "pages")


def require_room(account_id: int, urls: Collection[str]) -> None:
    """Before adding pages that the customer names, where no credit pays for them."""
    if new := len(set(urls)) - len(page_rows.peek(account_id, urls)):
        storage.require(account_id, new * PAGE_BYTES)


def read(account_id: int, urls: Iterable[str]) -> dict[str, Page]:
    """Those of the URLs, given in normal form, that are known."""
    return {edit.page.url: edit.page for edit in page_rows.read(account_id, urls)}


def looks(account_id: int, urls: Iterable[str], since: datetime) -> dict[str, Look]:
    """Our last look at each of the URLs, unless it is older than that."""
    pages = read(account_id, urls).values()
    return {
        page.url: page.look._replace(at=page.fetched_at)
        for page in pages
        if page.fetched_at and page.fetched_at >= since
    }


def indexed_and_unchanged(account_id: int, urls: Iterable[str]) -> set[str]:
    known = page_rows.peek(account_id, urls, "status", "changed_at")
    return {url for url, row in known.items() if row == (IndexState.INDEXED, None)}


def keeps(account_id: int, hosts: Collection[str]) -> set[str]:
    """Those of the hosts that are the account's sites, or of which it has pages already."""
    among, names = sql.among(hosts)
    select = "SELECT host FROM {} WHERE account_id = %s AND host " + among
    statement = f"{select.format('providers_site')} UNION {select.format('providers_indexedhost')}"
    return {host for (host,) in sql.fetch_all(statement, [account_id, names] * 2)}


def edit(
    account_id: int,
    urls: Iterable[str],
    change: Callable[[Page], Note | None],
    *,
    met: Source | None = None,
) -> list[Change]:
    """Call `change` on each page under its host's lock, and store the pages that then differ.

    `change` sets plain attributes, and may return a note for the history. The cause, whether the
    page counts as changed, its group, the counts and all other history follow from what it set.

    URLs that are not known yet are skipped, or with `met` are added. Unless the customer named
    them, that can raise `StorageFull`.
    """
    wanted, changes = sorted(dict.fromkeys(urls), key=host_of), []
    for start in range(0, len(wanted), AT_ONCE):
        some = wanted[start : start + AT_ONCE]
        if met is None:
            some = list(page_rows.peek(account_id, some))
        if some:
            changes += _edit(account_id, some, change, met)
    return changes


@transaction.atomic
def forget(account_id: int, urls: Collection[str]) -> int:
    """Delete up to `AT_ONCE` pages. Their history is left to lapse."""
    counts.lock_hosts(account_id, set(map(host_of, urls)))
    if edits := page_rows.read(account_id, urls):
        counts.remove(edits)
        page_rows.delete(edits)
        counts.note_next_inspections({page.host_id for page, _ in edits if page.due_at})
    return len(edits)


@transaction.atomic
def _edit(
    account_id: int, urls: Sequence[str], change: Callable[[Page], Note | None], met: Source | None
) -> list[Change]:
    hosts = counts.lock_hosts(account_id, set(map(host_of, urls)))
    candidates = page_rows.read(account_id, urls)
    if met is not None:
        known = {edit.page.url for edit in candidates}
        candidates += _added(account_id, [url for url in urls if url not in known], hosts, met)
    edits, notes = [], []
    for edit in candidates:
        edit.page.met |= int(met or 0)
        note = change(edit.page)
        if note or edit.differs():
            _derive(edit)
            edits.append(edit)
            notes.append([*history.notes_on(edit), *filter(None, [note])])
    if not edits:
        return []
    page_rows.number(edits)
    history.append([edit.page for edit in edits], notes)
    counts.move(edits)
    page_rows.store(edits)
    counts.note_next_inspections({p.host_id for p, before in edits if p.due_at != before.due_at})
    return [
        Change(edit.page, edit.is_new, [note.kind for note in its_notes])
        for edit, its_notes in zip(edits, notes, strict=True)
    ]


def _added(
    account_id: int, urls: list[str], hosts: Mapping[str, counts.Host], met: Source
) -> list[Edit]:
    if urls and met != Source.SUBMISSION:
        storage.require(account_id, len(urls) * PAGE_BYTES)
    now, added, edits = timezone.now(), Counter[int](), []
    for url in urls:
        host = hosts[host_of(url)]
        added[host.id] += 1
        if met == Source.SUBMISSION or host.pages + added[host.id] <= MAX_PAGES:
            edits.append(page_rows.blank(account_id, host.id, url, now))
    return edits


def _derive(edit: Edit) -> None:
    page = edit.page
    if page.fetched_at is None:
        return
    page.cause = judge(page.look).cause
    # An outage is not the owner's doing, but a page that did not exist, or was gone, is.
    absent = page.gone or (page.missing_since is not None and page.fingerprint is None)
    page.was_shut_out |= absent or (page.cause in HOLDING and page.cause != Cause.BROKEN)
    opened = page.was_shut_out and page.cause not in HOLDING
    if not (opened or page.fingerprint != page.baseline):
        page.changed_at = None
    elif page.changed_at is None or page.fingerprint != edit.before.fingerprint:
        page.changed_at = page.fetched_at
