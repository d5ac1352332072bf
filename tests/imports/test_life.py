"""From the upload to the last refund, through the API."""

import io
import json
from datetime import timedelta
from unittest.mock import Mock

import pytest
import time_machine
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import MULTIPART_CONTENT
from django.utils import timezone

from accounts.lifecycle import set_active
from accounts.models import Account, Charge, Role
from core import audit
from core.options import set_option
from imports import chunks, control, feeding, purge, staging
from imports.files.reader import read_upload
from imports.models import Chunk, Import, State
from imports.sources import uploads
from imports.tasks import READING_FILES
from submissions.models import Batch, Parcel, Status, Submission
from submissions.queue.dispatch.worker import deliver_due
from tests.imports.support import numbered, previewed, read_files, staged_urls
from tests.support.accounts import AccountFactory, Api
from tests.support.concurrency import race
from tests.support.dispatch import drain
from webhooks.endpoints import create_endpoint
from webhooks.models import Message

SITE = "https://shop.example.com"


@pytest.fixture
def account(audited):
    return AccountFactory(sandbox=True, credits=5000)


@pytest.fixture
def small_chunks(monkeypatch):
    """Ten URLs a transaction, and one transaction a slice."""
    monkeypatch.setattr(staging, "URLS_PER_CHUNK", 10)
    monkeypatch.setattr("submissions.feeding.BATCHES_AT_ONCE", 1)
    monkeypatch.setattr(feeding.ADVANCING, "slice_seconds", 0)


def upload(api, content, query="", **headers):
    return api.post(f"imports{query}", content, "text/csv", headers=headers)


def one_slice():
    feeding.ADVANCING.run(feeding.ADVANCING.claim(state=State.QUEUEING))


def later(**span):
    return time_machine.travel(timezone.now() + timedelta(**span))


def error_code(response):
    return response.status_code, response.json()["error"]["code"]


def test_a_file_becomes_named_batches_with_one_progress_and_one_event(api, account):
    create_endpoint(account, url="https://hooks.example.com/", events=["import.ended"])
    content = numbered(2100) + f"{SITE}/fail\nnonsense\n{SITE}/item/7\n"

    answer = upload(api, content, "?filename=spring.txt&name=Spring")
    assert (answer.status_code, answer.json()["data"]["status"]) == (202, "READING")
    path = f"imports/{answer.json()['data']['id']}"
    read_files()
    shown = api.data(path)
    assert [shown[n] for n in ("accepted", "invalid", "repeated", "credit_cost")] == [
        2101,
        1,
        1,
        2101,
    ]
    assert (api.balance, Batch.objects.count()) == (5000, 0)

    assert api.post(f"{path}/confirm").json()["data"]["progress"]["waiting"] == 2101
    assert api.balance == 2899
    feeding.ADVANCING.run_due()
    assert api.data(path)["status"] == "QUEUED"
    assert [batch["total"] for batch in api.data(f"{path}/batches")["batches"]] == [101, 1000, 1000]
    assert set(Batch.objects.values_list("name", flat=True)) == {"Spring"}

    drain()
    feeding.ADVANCING.run_due()
    done = api.data("imports")["imports"][0]
    assert (done["status"], api.balance) == ("FINISHED", 2900)
    assert [done["progress"][n] for n in ("successful", "failed", "waiting")] == [2100, 1, 0]
    assert json.loads(Message.objects.get().body)["data"] == done
    purge.tidy()
    assert not Chunk.objects.exists()


def test_a_form_upload_and_a_choice_of_columns(api):
    file = SimpleUploadedFile("links.csv", f"From,To\n{SITE}/a,{SITE}/b\n".encode())
    job = api.post("imports", {"file": file}, MULTIPART_CONTENT).json()["data"]
    path = f"imports/{job['id']}"
    read_files()

    assert (job["name"], api.data(path)["status"]) == ("links.csv", "NEEDS_COLUMNS")
    assert error_code(api.post(f"{path}/confirm")) == (409, "WRONG_STATE")
    assert api.post(f"{path}/columns", {"columns": [9]}).status_code == 422
    assert api.post(f"{path}/columns", {"columns": [2]}).status_code == 200
    read_files()
    shown = api.data(path)
    assert ([c["chosen"] for c in shown["columns"]], shown["sample"]) == (
        [False, True],
        [f"{SITE}/b"],
    )

    api.post(f"{path}/columns", {"columns": ["all"]})
    read_files()
    stale = api.post(f"{path}/confirm", {"max_cost": shown["credit_cost"]})
    assert (error_code(stale), api.balance) == ((409, "COST_CHANGED"), 5000)


def test_an_upload_is_safe_to_repeat_with_its_key(api):
    key = {"Idempotency-Key": "march"}
    first, again = upload(api, numbered(3), **key), upload(api, numbered(3), **key)

    assert (first.status_code, again.status_code, Import.objects.count()) == (202, 200, 1)
    assert error_code(upload(api, numbered(4), **key)) == (409, "IDEMPOTENCY_CONFLICT")


def test_a_repeated_upload_finishes_one_whose_process_died(api, monkeypatch):
    monkeypatch.setattr(uploads, "CHUNK_BYTES", 50)
    key, content = {"Idempotency-Key": "march"}, numbered(9)
    with monkeypatch.context() as patch:
        patch.setattr("imports.chunks.pack", Mock(side_effect=[chunks.pack(content[:50].encode())]))
        assert upload(api, content, **key).status_code == 500

    assert upload(api, content, **key).json()["data"]["status"] == "READING"
    read_files()
    assert staged_urls(Import.objects.get()) == content.split()


def test_bad_uploads_are_refused_and_store_nothing(api, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_BYTES", 1000)
    monkeypatch.setattr(uploads, "MAX_FORM_BYTES", 2000)
    cut_short = {
        "CONTENT_LENGTH": "900",
        "wsgi.input_terminated": True,
        "wsgi.input": io.BytesIO(b"h"),
    }
    answers = [
        api.generic("POST", "imports"),
        upload(api, "x" * 1001),
        upload(api, "x" * 100_000),
        upload(api, numbered(1), "?name=a%00b"),
        api.post("imports", {"name": "no file"}, MULTIPART_CONTENT),
        api.post("imports", b"x", "multipart/form-data"),
        api.post("imports", b"x", "text/plain", **cut_short),
    ]

    assert [answer.status_code for answer in answers] == [422, 413, 413, 422, 422, 400, 400]
    assert not Import.objects.exists()


def test_unconfirmed_imports_are_limited(api, monkeypatch):
    monkeypatch.setattr("imports.lifecycle.MAX_UNCONFIRMED", 1)
    first = upload(api, numbered(1)).json()["data"]

    assert "Confirm or cancel some" in upload(api, numbered(1)).json()["error"]["message"]
    api.post(f"imports/{first['id']}/cancel")
    assert upload(api, numbered(1)).status_code == 202


def test_confirming_is_all_or_nothing(audited):
    poor = AccountFactory(sandbox=True, credits=9)
    job = previewed(poor, numbered(10))

    assert error_code(Api(poor).post(f"imports/{job.pk}/confirm")) == (402, "INSUFFICIENT_CREDITS")
    assert (Charge.objects.count(), Import.objects.get().state) == (0, State.READY)


def test_a_live_account_needs_a_provider_to_confirm(audited):
    live = AccountFactory()
    job = previewed(live, numbered(1))

    assert error_code(Api(live).post(f"imports/{job.pk}/confirm")) == (503, "PROVIDER_UNAVAILABLE")


def test_racing_confirmations_and_workers_charge_once(api, account, small_chunks):
    job = previewed(account, numbered(55))

    assert sorted(race(*[lambda: control.confirm(job.pk)] * 3)) == [False, False, True]
    race(*[feeding.ADVANCING.run_due] * 3)

    assert (api.balance, Submission.objects.count()) == (4945, 55)
    assert api.post(f"imports/{job.pk}/confirm").status_code == 200
    assert api.post(f"imports/{job.pk}/confirm", {"spread_days": 2}).status_code == 409
    assert api.post(f"imports/{job.pk}/confirm", {"spread": 2}).status_code == 422


@pytest.mark.parametrize(("new_price", "charged"), [(3, 10), (0.5, 5)])
def test_nobody_pays_more_than_the_preview_showed(api, account, new_price, charged):
    job = previewed(account, numbered(10))
    set_option("url_price", new_price)
    control.confirm(job.pk)
    set_option("url_price", 7)
    feeding.ADVANCING.run_due()

    assert api.balance == 5000 - charged


def test_urls_under_way_are_free_before_and_after_the_preview(api, account, small_chunks):
    set_option("duplicate_window_seconds", 0)
    api.submit(numbered(2).split())
    job = previewed(account, numbered(20))
    assert (job.under_way, job.cost) == (2, 1800)

    api.submit(numbered(15).split()[2:])
    control.confirm(job.pk)
    feeding.ADVANCING.run_due()

    progress = api.data(f"imports/{job.pk}")["progress"]
    assert (progress["skipped"], progress["waiting"], api.balance) == (13, 5, 4980)


def test_an_import_is_spread_evenly_over_days(api, account, small_chunks, monkeypatch):
    monkeypatch.setattr("submissions.feeding.BATCHES_AT_ONCE", 2)
    job = previewed(account, numbered(21))
    api.post(f"imports/{job.pk}/confirm", {"spread_days": 3})
    feeding.ADVANCING.run_due()
    job.refresh_from_db()

    by_day = [0, 0, 0]
    for parcel in Parcel.objects.all():
        by_day[(parcel.due_at - job.confirmed_at).days] += parcel.size
    assert by_day == [7, 7, 7]
    deliver_due()
    assert api.data(f"imports/{job.pk}")["progress"]["waiting"] == 14


def test_cancelling_midway_refunds_all_that_was_not_sent(api, account, small_chunks):
    job = previewed(account, numbered(45))
    control.confirm(job.pk)
    one_slice()
    drain()
    one_slice()
    overtaken = feeding.ADVANCING.claim(state=State.QUEUEING)

    assert api.post(f"imports/{job.pk}/cancel").json()["data"]["status"] == "CANCELLING"
    feeding.ADVANCING.run(overtaken)
    feeding.ADVANCING.run_due()

    shown = api.data(f"imports/{job.pk}")
    assert (shown["status"], api.balance) == ("CANCELLED", 4990)
    assert (shown["progress"]["successful"], shown["progress"]["cancelled"]) == (10, 35)
    assert api.post(f"imports/{job.pk}/cancel").status_code == 200


def test_cancelling_races_with_feeding(api, account, small_chunks):
    job = previewed(account, numbered(200))
    control.confirm(job.pk)
    one_slice()

    race(feeding.ADVANCING.run_due, lambda: control.cancel(job.pk), feeding.ADVANCING.run_due)
    feeding.ADVANCING.run_due()

    assert (Import.objects.get().state, api.balance) == (State.CANCELLED, 5000)


def test_a_worker_that_lost_its_lease_queues_nothing_twice(api, account, small_chunks):
    set_option("duplicate_window_seconds", 0)
    job = previewed(account, numbered(25))
    control.confirm(job.pk)
    frozen = feeding.ADVANCING.claim(state=State.QUEUEING)
    assert feeding.ADVANCING.claim(state=State.QUEUEING) is None

    with later(seconds=61):
        one_slice()
        feeding.ADVANCING.run(frozen)
        assert Submission.objects.count() == 10
        feeding.ADVANCING.run_due()

    assert (
        list(Submission.objects.order_by("pk").values_list("url", flat=True))
        == numbered(25).split()
    )


def test_a_step_that_fails_is_tried_again(api, account, small_chunks, monkeypatch):
    job = previewed(account, numbered(15))
    control.confirm(job.pk)
    with monkeypatch.context() as patch:
        patch.setattr("imports.chunks.remove", lambda _: 1 / 0)
        feeding.ADVANCING.run_due()
    assert not Submission.objects.exists()

    with later(seconds=6):
        feeding.ADVANCING.run_due()
    assert (Submission.objects.count(), api.balance) == (15, 4985)


def test_a_read_that_was_killed_starts_afresh_but_not_for_ever(account, small_chunks):
    def dying(job):
        yield from numbered(15).split()
        raise SystemExit

    for deaths, state in ((1, State.READY), (3, State.FAILED)):
        job, _ = uploads.receive(account.pk, [numbered(25).encode()], "list.txt")
        for death in range(deaths):
            with later(minutes=2 * death), pytest.raises(SystemExit):
                staging.read(READING_FILES.claim(), dying)
        with later(minutes=10):
            staging.read(READING_FILES.claim(), read_upload)
        job.refresh_from_db()
        assert job.state == state
        assert state == State.FAILED or staged_urls(job) == numbered(25).split()


def test_a_suspended_accounts_import_pauses(account, small_chunks):
    control.confirm(previewed(account, numbered(25)).pk)
    one_slice()
    held = feeding.ADVANCING.claim(state=State.QUEUEING)
    Account.objects.update(is_active=False)
    feeding.ADVANCING.run(held)
    feeding.ADVANCING.run_due()
    assert Submission.objects.count() == 10

    Account.objects.update(is_active=True)
    feeding.ADVANCING.run_due()
    assert Submission.objects.count() == 25


@pytest.mark.parametrize(("slices", "days"), [(0, 2.5), (1, 30.5), (2, 1.5), (4, 2.5)])
def test_a_paced_import_that_was_suspended_while_queueing_keeps_its_pace(
    account, small_chunks, slices, days
):
    def sent_on_a_day():
        gone = Submission.objects.exclude(status=Status.PENDING)
        before = gone.count()
        for _ in range(2):  # A claim that postpones a drip takes nothing.
            deliver_due()
            clock.shift(timedelta(seconds=2))
        clock.shift(timedelta(days=1))
        return gone.count() - before

    with later() as clock:
        control.confirm(previewed(account, numbered(60)).pk, spread_days=4)
        for _ in range(slices):
            one_slice()
        set_active(account, False)
        sent = [sent_on_a_day()]
        clock.shift(timedelta(days=days - 1))
        deliver_due()
        set_active(account, True)
        feeding.ADVANCING.run_due()
        sent += [sent_on_a_day() for _ in range(5)]

    assert (max(sent), sum(sent)) == (15, 60)
    assert not Submission.objects.filter(status=Status.FAILED).exists()


def test_previews_expire_and_the_purge_forgets_their_urls(api, account):
    job = previewed(account, numbered(3))
    with later(hours=25):
        purge.tidy()
        assert error_code(api.post(f"imports/{job.pk}/confirm")) == (409, "WRONG_STATE")
    assert (api.data(f"imports/{job.pk}")["status"], Chunk.objects.count()) == ("EXPIRED", 0)

    with later(days=16):
        purge.tidy()
    assert api.data(f"imports/{job.pk}")["sample"] == []


def test_an_upload_that_was_cut_off_frees_its_key(api, account, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("imports.chunks.append", lambda *_: 1 / 0)
        assert upload(api, numbered(3), **{"Idempotency-Key": "k"}).status_code == 500
    with later(minutes=2):
        purge.tidy()

    assert Import.objects.get().state == State.FAILED
    assert upload(api, numbered(3), **{"Idempotency-Key": "k"}).status_code == 202


def test_a_reseller_sees_but_never_confirms_and_a_stranger_sees_nothing(audited):
    reseller = AccountFactory(role=Role.RESELLER, sandbox=True)
    customer = AccountFactory(reseller=reseller, sandbox=True)
    path = f"imports/{previewed(customer, numbered(1)).pk}"

    for viewer, read, write in ((Api(reseller), 200, 403), (Api(AccountFactory()), 404, 404)):
        assert {viewer.get(f"{path}{end}").status_code for end in ("", "/batches")} == {read}
        assert {
            viewer.post(f"{path}/{action}").status_code for action in ("confirm", "columns")
        } == {write}
        assert len(viewer.data("imports", status="ready")["imports"]) == (read == 200)
        assert viewer.post(f"{path}/cancel").status_code == read


def test_audit_finds_a_hold_without_its_job(store):
    job = previewed(AccountFactory(sandbox=True), numbered(3))
    control.confirm(job.pk)
    Import.objects.update(state=State.CANCELLED)

    assert list(audit.breaches()) == [
        f"Hold {Charge.objects.get().pk} is open, but no import is being queued from it.",
        f"Import {job.pk} disagrees with its hold or its batches.",
    ]
