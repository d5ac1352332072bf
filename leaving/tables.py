"""What closing an account does to each table. A test fails for a table that is not named here."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson
from django.apps import apps
from django.contrib.admin.models import LogEntry
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from accounts.fronts import hosts
from accounts.models import Account, Activity, AgencyHost, Grant
from billing.models import Method, Purchase
from core.db import paging
from core.jobs.purging import ROWS_AT_ONCE, Steps, in_pieces
from crawls import purge as crawl_purge
from crawls.models import Crawl
from providers.models import Quota, Rate
from providers.routing.usage_counters import WINDOW_SECONDS
from sites import inventory
from sites.models import Page
from submissions import counters
from submissions import purge as row_purge
from submissions.models import Batch, Usage

CLOSED = "Closed the account"  # The one line of its log that stays.
ERASED_HOST = "(erased)"
_END_OF_TIME = datetime(9999, 1, 1, tzinfo=UTC)


class Kept(NamedTuple):
    """A table of the anonymous books. Each of its text columns is in `blank` or in `harmless`."""

    owner: str
    blank: Mapping[str, Any] = {}
    harmless: str = ""


def _crawls(account_id: int) -> Steps:
    for crawl_id, links in Crawl.objects.filter(account=account_id).values_list(
        "pk", "links_stored"
    ):
        yield from crawl_purge.remove(crawl_id, links)


def _submissions(account_id: int) -> Steps:
    with_rows = Batch.objects.filter(account=account_id, purged__lt=F("total"))
    for batches in paging.chunks(paging.fetch_of(with_rows.defer("hosts")), row_purge.CHUNK):
        for batch in batches:
            yield row_purge.purge_batch(batch, _END_OF_TIME)


def _pages(account_id: int) -> Steps:
    urls = Page.objects.filter(host__account=account_id).values_list("url", flat=True)
    while some := list(urls[: inventory.AT_ONCE]):
        yield inventory.forget(account_id, some)


def _usage_by_host(account_id: int) -> Steps:
    """A day's hosts become one nameless host, so the figures still add up to the batches."""
    pool_id = Account.objects.values_list("reseller", flat=True).get(pk=account_id)
    own = Usage.objects.filter(account=account_id, of_customers=False)
    named = own.exclude(host__in=[Usage.OWN_TOTAL, ERASED_HOST])
    while named.exists():
        yield counters.merge_usage(account_id, pool_id, named[:ROWS_AT_ONCE], into=ERASED_HOST)


def _agency_host(account_id: int) -> Steps:
    yield from map(hosts.erase, AgencyHost.objects.filter(reseller=account_id))


def _activity(account_id: int) -> Steps:
    yield from in_pieces(Activity.objects.filter(account=account_id).exclude(description=CLOSED))


def _grants(account_id: int) -> Steps:
    reseller_id = Account.objects.values_list("reseller", flat=True).get(pk=account_id)
    made = Grant.objects.filter(reseller=reseller_id or account_id)
    yield from in_pieces(made.filter(entry__account=account_id) if reseller_id else made)


def _checkout_keys(account_id: int) -> Steps:
    """The keys of other purchases are the operator's, whose program may still repeat them."""
    keyed = Purchase.objects.filter(account=account_id, idempotency_key__gt="")
    yield from in_pieces(keyed.filter(method=Method.CHECKOUT), idempotency_key="")


def _admin_log(account_id: int) -> Steps:
    about = LogEntry.objects.filter(content_type__model="account", object_id=str(account_id))
    yield from in_pieces(about)


def _lapsed_quotas(_: int) -> Steps:
    """Some are named after a site, and shared by all who have it."""
    yield from in_pieces(Quota.objects.filter(resets_at__lt=timezone.now()))


def _lapsed_rates(_: int) -> Steps:
    """Likewise."""
    window_start = timezone.now().timestamp() - WINDOW_SECONDS
    for key, calls in list(Rate.objects.values_list("key", "calls")):
        if all(second < window_start for second, _count in orjson.loads(calls)):
            yield Rate.objects.filter(key=key, calls=calls).delete()[0]


# In this order. Each has the way from a row to its account, or a function that does the work.
ERASED: dict[str, str | Callable[[int], Steps]] = {
    "accounts.ApiKey": "account",
    "providers.Loan": "account",
    "providers.Coverage": "credential__account",
    "providers.Credential": "account",
    "webhooks.Message": "endpoint__account",
    "webhooks.Endpoint": "account",
    "watches.WatchedUrl": "watch__account",
    "watches.LinkCount": "watch__account",
    "watches.WatchedSitemap": "watch__account",
    "watches.WatchBatch": "watch__account",
    "watches.Round": "watch__account",
    "watches.Watch": "account",
    "telling.Bulletin": "account",
    "telling.Alert": "account",
    "telling.Report": "site__account",
    "imports.Chunk": "job__account",
    "imports.Import": "account",
    "crawls.Crawl": _crawls,
    "crawls.PaidScrape": "account",
    "providers.FollowUp": "account",
    "providers.Notice": "account",
    "providers.AwaitedReport": "account",
    "providers.SearchReading": "account",
    "providers.Backlink": "account",
    "providers.SiteRefusal": "account",
    "providers.Cooldown": "owner",
    "providers.Quota": _lapsed_quotas,
    "providers.Rate": _lapsed_rates,
    "submissions.Guarantee": "account",
    "submissions.PageCheck": "account",
    "submissions.Lane": "account",
    "submissions.Delivery": "account",
    "submissions.Intervention": "batch__account",
    "submissions.Resubmission": "source__account",
    "submissions.Submission": _submissions,
    "submissions.Usage": _usage_by_host,
    "sites.Site": "account",
    "sites.Page": _pages,
    "sites.PageEvent": "host__account",
    "sites.PageGroup": "host__account",
    "sites.IndexedHost": "account",
    "fetching.RenderLessons": "account",
    "billing.Buyer": "account",
    "billing.Purchase": _checkout_keys,
    "accounts.AgencyHost": _agency_host,
    "accounts.Brand": "reseller",
    "accounts.FreeUse": "tenant",
    "accounts.Grant": _grants,
    "accounts.Activity": _activity,
    "admin.LogEntry": _admin_log,
}

# Rows that go with those of another table, or that `closing` and `open_work` have ended by then.
GONE_WITH = {
    "webhooks.Endpoint": "webhooks.Attempt",
    "watches.Watch": "watches.Incident",
    "crawls.Crawl": "crawls.Found crawls.Visit crawls.Content crawls.CrawlSubmission",
    "sites.IndexedHost": "sites.IndexDay",
    "open work": "submissions.Parcel providers.BoughtCheck leaving.Closure",
    "people": "accounts.User accounts.Membership accounts.Invitation account.EmailAddress"
    " account.EmailConfirmation mfa.Authenticator",
}

KEPT = {
    # `closing` replaces the name last, so that the admins can find the account until then.
    "accounts.Account": Kept("pk", {"email": "", "indexnow_key": ""}, "name role prices"),
    "accounts.LedgerEntry": Kept("account", {"note": ""}, "kind"),
    "accounts.LedgerSummary": Kept("account", harmless="months"),
    "accounts.PoolSummary": Kept("reseller", harmless="months"),
    "accounts.Charge": Kept("payer", harmless="purpose"),
    "accounts.NamedKey": Kept(
        "account", {"name": "", "hint": "", "hosts": ""}, "digest scopes cap_period"
    ),
    "accounts.KeySpending": Kept("key__account"),
    # Stripe's ids stay, since a refund or a dispute can come months later.
    "billing.Purchase": Kept(
        "account",
        {"checkout_url": "", "invoice_url": ""},
        "currency method status idempotency_key fingerprint session_id payment_id invoice_id",
    ),
    "billing.Trial": Kept("account", {"account": None}, "digest"),
    "submissions.Batch": Kept(
        "account",
        {"name": "", "hosts": "", "idempotency_key": "", "fingerprint": ""},
        "action status",
    ),
    "submissions.StatusCounts": Kept("account"),
    "submissions.Earning": Kept("account"),
    # Without its last row, a provider that is for some accounts would be open to all.
    "providers.Provider_accounts": Kept("account"),
}

# The operator's own, or shared by everyone and short-lived.
NOT_AN_ACCOUNTS = """
    accounts.Alert accounts.BlockedHost accounts.CacheEntry auth.Group auth.Group_permissions
    auth.Permission billing.CatchUp billing.Pack contenttypes.ContentType core.Heartbeat
    core.Option core.SecretCheck crawlme.AuditSchedule crawlme.MetricTotal fetching.Host
    providers.Provider sessions.Session submissions.ProviderCost submissions.Restore
"""


def erase(account_id: int) -> Steps:
    """Each step leaves books that audit, and it can start again from the top at any time."""
    for label, way in ERASED.items():
        yield from way(account_id) if callable(way) else in_pieces(_rows(label, way, account_id))
    for label, (owner, blank, _) in KEPT.items():
        if blank:
            yield from _blanked(_rows(label, owner, account_id), blank)


def _blanked(rows: QuerySet[Any], blank: Mapping[str, Any]) -> Steps:
    """By cursor, since the rows stay and would be passed over again for each piece."""
    for piece in paging.chunks(paging.fetch_of(rows.exclude(**blank).only("pk")), ROWS_AT_ONCE):
        yield rows.filter(pk__in=[row.pk for row in piece]).update(**blank)


def _rows(label: str, owner: str, account_id: int) -> QuerySet[Any]:
    rows: QuerySet[Any] = apps.get_model(label)._default_manager.filter(Q((owner, account_id)))
    return rows
