"""The ledger and monthly statements."""

from collections.abc import Sequence
from datetime import date, datetime
from functools import partial
from typing import Any, NamedTuple

from django.apps import apps
from django.db.models import F, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from accounts import models, statements
from accounts.access import visibility
from accounts.access.principals import Scope, needs
from accounts.models import Account, EntryKind, Purpose
from core.api.listings import Listing
from core.api.operations import Section
from core.api.shapes import Credits, Shape, given, shown
from core.db import paging
from submissions.api.filters import AccountFilter, PeriodFilter, ReportView
from submissions.models import Batch

operation = Section("Reports")

ACCOUNTS_AT_ONCE = 200
MONTH = OpenApiParameter("month", str, OpenApiParameter.PATH, pattern="^[0-9]{4}-[0-9]{2}$")
# By name, since these apps are above this one: each model, and its column for the charge.
_LARGER_JOBS = {"imports.Import": "hold", "crawls.Crawl": "charge"}


class LedgerEntry(Shape):
    """Read from a row of `with_jobs`."""

    id: int
    created_at: datetime
    account_id: int
    kind: EntryKind
    amount: Credits = shown("Negative when credits left the account.")
    balance_after: Credits
    note: str
    charge_id: int | None = shown("Shared with its refunds.")
    purpose: Purpose | None
    payer_id: int | None = shown("In a pool: whose job it was.")
    batch_id: int | None = shown("When the purpose is `batch`.")
    payer_name: str | None
    job_id: int | None = shown("The number of its batch, import or crawl in the dashboard.")


class LedgerFilter(PeriodFilter):
    month: str = given("Such as 2027-03.", max=7, parse=statements.parse_month)
    kind: EntryKind = given(lookup="kind")


class Statement(Shape):
    month: str = shown(source="statement.month", spell="{:%Y-%m}".format)
    account_id: int = shown(source="id")
    account_name: str = shown(source="name")
    opening: Credits = shown(source="statement.opening")
    added: Credits = shown(
        "Bought or given, less what was taken from the balance.", source="statement.added"
    )
    charged: Credits = shown(source="statement.charged")
    refunded: Credits = shown(source="statement.refunded")
    released: Credits = shown("Set aside for a job, and not used.", source="statement.released")
    spent: Credits = shown("`charged`, less `refunded` and `released`.", source="statement.spent")
    closing: Credits = shown(source="statement.closing")
    bought: Credits = shown(source="statement.bought")
    taken_back: Credits = shown("For reversed payments.", source="statement.taken_back")
    debt: Credits = shown("At the month's end.", source="statement.debt")


class AccountMonth(NamedTuple):
    id: int
    name: str
    statement: statements.Statement


def with_jobs(entries: QuerySet[models.LedgerEntry]) -> QuerySet[models.LedgerEntry, Any]:
    def job(rows: QuerySet[Any], column: str) -> Subquery:
        return Subquery(rows.filter(**{column: OuterRef("charge")}).values("pk")[:1])

    # An import's hold pays for many batches, which its own page lists.
    batch = job(Batch.objects.filter(charge__purpose=Purpose.BATCH), "charge")
    larger = [job(apps.get_model(name).objects, column) for name, column in _LARGER_JOBS.items()]
    return entries.annotate(
        purpose=F("charge__purpose"),
        payer_id=F("charge__payer_id"),
        payer_name=F("charge__payer__name"),
        batch_id=batch,
        job_id=Coalesce(batch, *larger),
    ).values_list(*LedgerEntry.FIELDS, named=True)


def in_month(month: date, page: Sequence[Account]) -> list[AccountMonth]:
    ids = [account.pk for account in page]
    histories: dict[int, list[statements.Statement]] = {}
    for start in range(0, len(ids), ACCOUNTS_AT_ONCE):
        histories |= statements.histories(ids[start : start + ACCOUNTS_AT_ONCE])
    return [AccountMonth(a.pk, a.name, statements.in_month(histories[a.pk], month)) for a in page]


LEDGER = Listing("entries", LedgerEntry, LedgerFilter)


class LedgerView(ReportView):
    @needs(Scope.READ, whole_account=True)
    @operation("list_ledger_entries", LEDGER, 404)
    def get(self, request: Request) -> HttpResponseBase:
        """Read one account's ledger, newest first."""
        wanted = self.wanted()
        account_id, month = self.principal.account_id, None
        if "month" in wanted:
            month = statements.statement(account_id, wanted["month"])
        return self.listed(with_jobs(statements.entries(account_id, month)))


class StatementsView(ReportView):
    @needs(Scope.READ, whole_account=True)
    @operation(
        "list_statements", Listing("statements", Statement, AccountFilter), parameters=[MONTH]
    )
    def get(self, request: Request, month: str) -> HttpResponseBase:
        """Read a month's statement, and each customer's.

        A reseller's own statement is its pool's, so it includes what its customers spent.
        """
        self.wanted()
        accounts = visibility.accounts(self.principal)
        expand = partial(in_month, statements.parse_month(month))
        return self.listed(paging.expanded(accounts.only("name"), expand))
