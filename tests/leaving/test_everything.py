"""Against an installation that has a row in every table."""

import csv
import io
import json
from contextlib import ExitStack
from datetime import timedelta

import pytest
import time_machine
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.models import Account, LedgerEntry
from leaving import closing, tables
from providers.index_checks import buying
from submissions.models import Submission
from tests.leaving.support import attend, tables_holding, unzipped
from tests.stored_data.records import create_every_kind
from tests.support.dispatch import drain
from tests.support.pages import signed_in

MODELS = {model._meta.label: model for model in apps.get_models(include_auto_created=True)}
TEXT = {"BinaryField", "CharField", "JSONField", "TextField"}
GONE = {label for labels in tables.GONE_WITH.values() for label in labels.split()}
FIGURES = ("pk", "account", "kind", "amount", "balance_after", "charge", "created_at")


@pytest.mark.once
def test_closing_knows_every_table():
    named = {*tables.ERASED, *GONE, *tables.KEPT, *tables.NOT_AN_ACCOUNTS.split()}

    assert named == set(MODELS), "Say in leaving/tables.py what closing an account does to these"
    for label in set(tables.NOT_AN_ACCOUNTS.split()) - {
        "submissions.Restore"
    }:  # It names an admin.
        assert Account not in [field.related_model for field in MODELS[label]._meta.fields], label


@pytest.mark.once
@pytest.mark.parametrize("label", tables.KEPT)
def test_closing_knows_every_text_that_could_stay(label):
    kept = tables.KEPT[label]
    texts = {one.name for one in MODELS[label]._meta.fields if one.get_internal_type() in TEXT}

    assert texts - set(kept.blank) == set(kept.harmless.split())


def test_an_export_holds_it_all_and_closing_leaves_only_anonymous_books(audited):
    with ExitStack() as stand_ins:
        facts = create_every_kind(stand_ins)
        customer = Account.objects.get(name="Café Müller")
        check_export(customer, facts)
        books = list(LedgerEntry.objects.order_by("pk").values_list(*FIGURES))

        closing.close(customer.reseller, None, with_customers=True)
        assert "A provider's answer for URLs that it has" in attend()
        drain()
        for days in (20, 22, 24):
            with time_machine.travel(timezone.now() + timedelta(days)):
                buying.CHECKING.run_due()
                waiting = attend()

    assert waiting == set()
    assert list(LedgerEntry.objects.order_by("pk").values_list(*FIGURES))[: len(books)] == books
    assert not LedgerEntry.objects.exclude(note="").exists()
    # Shared by every account, and purged after a day without a request.
    shared = {"fetching.Host"}
    shared |= {"auth.Permission", "contenttypes.ContentType"}  # They name the model AgencyHost.
    assert set(tables_holding(".example.com", "Müller", "agency", "Deploys")) <= shared
    counters = {"providers.Quota", "providers.Rate"}  # The providers' own stay.
    stay = {*tables.KEPT, *counters, "submissions.Usage", "accounts.Activity"}
    admins = {"accounts.User", "accounts.Membership", "account.EmailAddress", "mfa.Authenticator"}
    left = {label for label in {*tables.ERASED, *GONE} - stay if MODELS[label].objects.exists()}
    assert left <= admins


def check_export(customer, facts):
    with CaptureQueriesContext(connection) as queries:
        files = unzipped(signed_in(customer).get("/your-data?format=csv"))
    read = " ".join(str(query["sql"]) for query in queries)
    unread = [
        m for m in MODELS.values() if hasattr(m, "visibility") and m._meta.db_table not in read
    ]
    assert unread == [], "Add these to leaving/export.py"

    def rows(name):
        return list(csv.DictReader(io.StringIO(files[name])))

    assert json.loads(files["account.json"])["name"] == "Café Müller"
    assert sum(float(row["amount"]) for row in rows("ledger.csv")) == customer.balance / 100
    assert len(rows("batches.csv")) == customer.batches.count()
    assert len(rows("submissions.csv")) == Submission.objects.filter(account=customer).count()
    for name in ("people", "activity", "imports", "watches", "sites", "credentials", "loans"):
        assert rows(f"{name}.csv"), name
    for folder, text in (("crawls/", "Grüße"), ("pages/", "/found"), ("webhooks/", "batch.")):
        assert any(text in files[name] for name in files if name.startswith(folder)), folder
    everything = "".join(files.values())
    for secret in (facts["api_key"], "PRIVATE KEY", "whsec_", "pbkdf2", "agency.example.com/"):
        assert secret not in everything

    agencys = unzipped(signed_in(customer.reseller).get("/your-data?format=ndjson"))
    assert json.loads(agencys["submissions.ndjson"])["url"] == "https://agency.example.com/"
    assert json.loads(agencys["keys.ndjson"])["name"] == "Deploys"
    assert json.loads(agencys["customers.ndjson"])["name"] == "Café Müller"
