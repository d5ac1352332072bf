"""The ledger and monthly statements."""

from datetime import date
from functools import partial
from typing import Any, NamedTuple

from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from accounts import statements
from accounts.access import visibility
from accounts.access.principals import Scope, needs
from accounts.models import Account, EntryKind, LedgerEntry, Purpose
from core.api.fields import WordField
from core.api.lists import LIST_PARAMETERS, Listing
from core.api.schema import Shape
from core.db.paging import merged
from core.money import as_number
from submissions.api.filters import (
    AccountFilterSerializer,
    PeriodFilterSerializer,
    ReportView,
    created_within,
)
from submissions.models import Batch

TAGS = ["Reports"]
FIGURES = ("opening", "added", "charged", "refunded", "released", "spent", "closing")
ACCOUNTS_AT_ONCE = 200


class LedgerEntrySerializer(Shape):
    id = serializers.IntegerField()
    created_at = serializers.DateTimeField()
    account_id = serializers.IntegerField()
    kind = serializers.ChoiceField(EntryKind.values)
    amount = serializers.FloatField(help_text="Negative when credits left the account.")
    balance_after = serializers.FloatField()
    note = serializers.CharField(allow_blank=True)
    charge_id = serializers.IntegerField(allow_null=True, help_text="Shared with its refunds.")
    purpose = serializers.ChoiceField(Purpose.values, allow_null=True)
    payer_id = serializers.IntegerField(allow_null=True, help_text="In a pool: whose job it was.")
    batch_id = serializers.IntegerField(allow_null=True, help_text="When the purpose is `batch`.")


class LedgerFilterSerializer(PeriodFilterSerializer):
    month = serializers.CharField(required=False, max_length=7, help_text="Such as 2027-03.")
    kind = WordField(EntryKind.values, required=False)


class StatementSerializer(Shape):
    month = serializers.CharField()
    account_id = serializers.IntegerField()
    account_name = serializers.CharField()
    opening = serializers.FloatField()
    added = serializers.FloatField(help_text="Credits or allowance given, less any taken back.")
    charged = serializers.FloatField()
    refunded = serializers.FloatField()
    released = serializers.FloatField(help_text="Set aside for a crawl or import, and not used.")
    spent = serializers.FloatField(help_text="`charged`, less `refunded` and `released`.")
    closing = serializers.FloatField()


class AccountMonth(NamedTuple):
    id: int
    name: str
    statement: statements.Statement


def with_jobs(entries: QuerySet[LedgerEntry]) -> QuerySet[LedgerEntry, Any]:
    batch = Batch.objects.filter(charge=OuterRef("charge"), charge__purpose=Purpose.BATCH)
    own = ("id", "created_at", "account_id", "kind", "amount", "balance_after", "note", "charge_id")
    return entries.annotate(batch_id=Subquery(batch.values("pk")[:1])).values_list(
        *own, "charge__purpose", "charge__payer_id", "batch_id", named=True
    )


def present_entry(row: Any) -> dict[str, Any]:
    shown = dict(zip(LedgerEntrySerializer._declared_fields, row, strict=True))
    return shown | {"amount": as_number(row.amount), "balance_after": as_number(row.balance_after)}


def month_page(
    accounts: QuerySet[Account], month: date, before: int | None, after: int | None, size: int
) -> list[AccountMonth]:
    page = merged(accounts.only("name"))(before, after, size)
    histories: dict[int, list[statements.Statement]] = {}
    for start in range(0, len(page), ACCOUNTS_AT_ONCE):
        histories |= statements.histories(
            [one.pk for one in page[start : start + ACCOUNTS_AT_ONCE]]
        )
    return [
        AccountMonth(one.pk, one.name, statements.in_month(histories[one.pk], month))
        for one in page
    ]


def present_statement(row: AccountMonth) -> dict[str, Any]:
    return {
        "month": f"{row.statement.month:%Y-%m}",
        "account_id": row.id,
        "account_name": row.name,
        **{name: as_number(getattr(row.statement, name)) for name in FIGURES},
    }


LEDGER = Listing("entries", LedgerEntrySerializer, present_entry)
STATEMENTS = Listing("statements", StatementSerializer, present_statement)


class LedgerView(ReportView):
    @needs(Scope.READ, whole_account=True)
    @extend_schema(
        operation_id="list_ledger_entries",
        summary="Read one account's ledger, newest first",
        tags=TAGS,
        parameters=[LedgerFilterSerializer, *LIST_PARAMETERS],
        responses=LEDGER.answers(404),
    )
    def get(self, request: Request) -> HttpResponseBase:
        wanted = self.wanted(request, LedgerFilterSerializer)
        account_id, month = self.principal.account_id, None
        if "month" in wanted:
            month = statements.statement(account_id, statements.parse_month(wanted["month"]))
        entries = statements.entries(account_id, month).filter(**created_within(wanted))
        if "kind" in wanted:
            entries = entries.filter(kind=wanted["kind"])
        return LEDGER.respond(request, with_jobs(entries))


class StatementsView(ReportView):
    @needs(Scope.READ, whole_account=True)
    @extend_schema(
        operation_id="list_statements",
        summary="Read a month's statement, and each customer's",
        tags=TAGS,
        parameters=[
            OpenApiParameter("month", str, OpenApiParameter.PATH, pattern="^[0-9]{4}-[0-9]{2}$"),
            AccountFilterSerializer,
            *LIST_PARAMETERS,
        ],
        responses=STATEMENTS.answers(404),
    )
    def get(self, request: Request, month: str) -> HttpResponseBase:
        """A reseller's own statement is its pool's, so it includes what its customers spent."""
        self.wanted(request, AccountFilterSerializer)
        accounts = visibility.accounts(self.principal)
        fetch = partial(month_page, accounts, statements.parse_month(month))
        return STATEMENTS.respond_with(request, fetch)
