"""Everything of an account as one ZIP file, streamed. Its lists are those that the API exports."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime
from functools import partial
from typing import Any

from django.http import StreamingHttpResponse

from accounts import resellers, statements
from accounts.access import named_keys
from accounts.access.principals import Principal
from accounts.access.visibility import visible
from accounts.api.customers import Customer
from accounts.api.keys import Key
from accounts.models import Account, Role
from billing import api as billing
from billing.models import Purchase
from core.api.listings import Listing
from core.api.responses import to_json
from core.api.shapes import Credits, Shape, shown
from core.db import paging, sql
from crawls.api import documents
from crawls.models import Crawl
from imports import describing
from imports.models import Import
from providers.api import backlinks, credentials, loans, page_shapes, schema
from providers.connections.credentials import with_details
from providers.connections.lending import loans as lending
from providers.models import Backlink
from providers.monitoring import overview
from sites import history, lists
from sites.models import IndexedHost, Site
from submissions.api import lists as batches
from submissions.api import money
from submissions.reports import batch_search, rows, search
from submissions.reports.usage_report import UsageReport
from watches import api as watches
from watches.models import Watch
from watches.queue import entries
from watches.telling.api import SiteAlert
from watches.telling.models import Alert, Report
from webhooks import api as webhooks
from webhooks import endpoints
from webhooks.models import Endpoint

File = tuple[str, Iterable[bytes]]
ALL_TIME = (datetime(2000, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC))


class Details(Shape):
    id: int
    name: str
    email: str
    role: str
    sandbox: bool
    api_access: bool
    balance: Credits
    debt: Credits
    low_balance_threshold: Credits
    indexnow_key: str
    created_at: datetime


class Person(Shape):
    name: str = shown(source="user.name")
    email: str = shown(source="user.email")
    role: str
    created_at: datetime


class Invited(Shape):
    email: str
    role: str
    expires_at: datetime


class Deed(Shape):
    description: str
    who: str
    created_at: datetime


class SiteReport(Shape):
    host: str = shown(source="site.host")
    month: date
    figures: dict[str, Any]


def download(account: Account, kind: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="account-{account.pk}.zip"'}
    return StreamingHttpResponse(zipped(account, kind), "application/zip", headers=headers)


def zipped(account: Account, kind: str) -> Iterator[bytes]:
    """`kind` is that of the lists: `csv` or `ndjson`."""
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, pieces in _files(account, kind):
            with archive.open(name, "w", force_zip64=True) as file:
                for piece in pieces:
                    file.write(piece)
                    yield pipe.drain()
    yield pipe.drain()


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self.written = bytearray()

    def write(self, data: Any) -> int:
        self.written += data
        return len(data)

    def drain(self) -> bytes:
        sql.release()  # The reader may be slow.
        data, self.written = bytes(self.written), bytearray()
        return data


def _files(account: Account, kind: str) -> Iterator[File]:
    """A reseller's holds its own work. Each customer has an export of its own."""
    own = Principal.of(account)._replace(is_reseller=False)
    yield "account.json", [to_json(Details.show(account))]
    for name, shape, source in (*_lists(account, own), *_lists_of_each(own)):
        yield f"{name}.{kind}", _content(Listing(name, shape).export(kind, source))
    yield f"submissions.{kind}", _content(rows.download(search.Search(own), kind))
    yield f"usage.{kind}", _content(UsageReport(own, ["day", "host"]).download(kind))
    for chunk in paging.chunks(paging.fetch_of(visible(own, Crawl).defer("notes")), 100):
        for crawl in chunk:
            folder = f"crawls/{crawl.public_id}"
            yield f"{folder}/crawl.json", [to_json(documents.crawl_document(crawl, details=True))]
            yield f"{folder}/results.jsonl", _content(documents.download(crawl, details=True))


def _lists(account: Account, own: Principal) -> Iterator[tuple[str, type[Shape], paging.Source]]:
    yield "people", Person, account.memberships.select_related("user")
    yield "invitations", Invited, account.invitations.all()
    yield "activity", Deed, account.activity.select_related("actor", "user")
    yield "keys", Key, named_keys.with_spending().filter(account=account)
    yield "ledger", money.LedgerEntry, money.with_jobs(statements.entries(account.pk, None))
    yield "purchases", billing.Purchase, visible(own, Purchase).select_related("pack")
    runs = batch_search.sources(batches.summaries(), own)
    yield (
        "batches",
        batches.BATCHES.item,
        paging.expanded(paging.merged(*runs), batches.as_summaries),
    )
    yield "imports", describing.ImportSummary, describing.with_progress(visible(own, Import))
    yield "watches", watches.Watch, visible(own, Watch).select_related("account")
    standings = partial(overview.standings, account.pk)
    yield "sites", schema.Site, paging.expanded(visible(own, Site), standings)
    connected = visible(own, with_details())
    yield "credentials", schema.Credential, paging.expanded(connected, credentials.judged)
    yield "alerts", SiteAlert, Alert.objects.filter(account=account)
    made = Report.objects.filter(site__account=account, made_at__isnull=False)
    yield "reports", SiteReport, made.select_related("site")
    yield "backlinks", backlinks.Backlink, visible(own, Backlink)
    yield "webhooks", webhooks.Webhook, visible(own, Endpoint)
    if account.role == Role.RESELLER:
        yield "customers", Customer, resellers.customers_of(account.pk)
        yield "loans", loans.Loan, lending.of_agency(account.pk)
    elif account.reseller_id:
        yield "loans", loans.Loan, lending.borrowed_by(account)


def _lists_of_each(own: Principal) -> Iterator[tuple[str, type[Shape], paging.Source]]:
    """Folders are named by ids, since no file system takes every host name."""
    for host_id in list(IndexedHost.objects.filter(account=own.account_id).values_list(flat=True)):
        yield f"pages/{host_id}/pages", page_shapes.IndexedPage, lists.pages(lists.groups(host_id))
        for kind in history.kinds(host_id):
            changes = history.listing(host_id, kind, *ALL_TIME)
            yield f"pages/{host_id}/history-{kind}", page_shapes.PageChange, changes
    for watch in Watch.objects.filter(account=own.account_id, deleted_at=None):
        rounds = watch.rounds.prefetch_related("batches")
        yield f"watches/{watch.pk}/rounds", watches.WatchRound, rounds
        yield f"watches/{watch.pk}/held", watches.HeldUrl, entries.held(watch)
    for endpoint in visible(own, Endpoint):
        yield (
            f"webhooks/{endpoint.pk}/messages",
            webhooks.WebhookMessage,
            endpoints.log_of(endpoint),
        )


def _content(response: Any) -> Iterable[bytes]:
    pieces: Iterable[bytes] = response.streaming_content
    return pieces
