import json
import logging
import re
from datetime import timedelta

import pytest
import requests
import time_machine
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from accounts.alerts import open_alerts
from accounts.models import Account
from core.jobs import heartbeat, tasks
from crawlme.models import AuditSchedule
from crawlme.ops import scheduled_audit
from crawlme.ops.monitoring import logs
from submissions.models import Batch
from tests.support.accounts import AccountFactory, Api
from tests.support.service import ROOT
from tests.support.stores import wait_until

TOKEN = {"Authorization": "Bearer scrape-token"}


def scrape(client):
    response = client.get("/metrics", headers=TOKEN)
    assert response.status_code == 200
    families = text_string_to_metric_families(response.content.decode())
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_a_running_service_reports_its_parts_requests_and_deliveries(serve, client, settings):
    settings.METRICS_TOKEN = "scrape-token"
    api = Api(AccountFactory(sandbox=True))
    assert client.get("/readyz").status_code == 503
    service = serve(CRAWLME_LOG_REQUESTS="true")
    ready = wait_until(lambda: requests.get(f"{service.url}/readyz"))
    assert set(ready.json().values()) == {"ok"}
    assert set(heartbeat.NAMES) < ready.json().keys()

    order = requests.post(
        f"{service.url}/api/v2/submissions?apikey={api.key}",
        json={
            "urls": ["https://example.com/a", "https://example.com/b", "https://example.com/fail"]
        },
        headers={"Authorization": f"Bearer {api.key}"},
    )
    wait_until(lambda: Batch.objects.filter(completed_at__isnull=False).exists())
    service.stop()

    lines = [json.loads(line) for line in service.output.splitlines() if line.startswith("{")]
    (line,) = [line for line in lines if line.get("request_id") == order.headers["X-Request-Id"]]
    assert (line["message"], line["status"]) == ("POST /api/v2/submissions 201", 201)
    assert api.key not in service.output

    # The web process and the worker counted these; a third process reads them.
    found = scrape(client)
    outcomes = {key[-1]: n for key, n in found.items() if "provider_outcomes" in key[0]}
    assert outcomes == {"accepted": 3, "done": 2, "rejected": 1}
    assert found["crawlme_refunded_credits_total",] == 1
    assert found["crawlme_hand_off_seconds_count",] == 1
    assert found["crawlme_request_seconds_count", "POST", "/api/v2/submissions", "201"] == 1
    assert found["crawlme_queue_urls", "pending"] == found["crawlme_queue_age_seconds",] == 0

    scheduled_audit.report(0, [])
    watched = re.findall(r"crawlme_\w+", (ROOT / "docker" / "alerts.yaml").read_text())
    assert set(watched) <= {name for name, *_ in scrape(client)}


def test_readiness_names_a_silent_worker(store, client):
    with time_machine.travel(timezone.now() - heartbeat.SILENT_AFTER):
        heartbeat.record("crawls")
    for name in set(heartbeat.NAMES) - {"crawls"}:
        heartbeat.record(name)
    response = client.get("/readyz")
    assert response.status_code == 503
    assert [part for part, state in response.json().items() if state == "down"] == ["crawls"]


def test_metrics_are_not_public(store, client, settings):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404
    settings.METRICS_TOKEN = "another-token"
    assert client.get("/metrics").status_code == 403
    assert client.get("/metrics", headers=TOKEN).status_code == 403


def test_metrics_give_the_depth_and_age_of_the_queue(audited, client, settings):
    settings.METRICS_TOKEN = "scrape-token"
    with time_machine.travel(timezone.now() - timedelta(minutes=10)):
        Api(AccountFactory(sandbox=True)).submit(["https://a.test/", "https://b.test/"])
    found = scrape(client)
    assert found["crawlme_queue_urls", "pending"] == 2
    assert 600 <= found["crawlme_queue_age_seconds",] < 900


def test_the_scheduled_audit_alerts_until_the_breach_is_mended(account, client, settings):
    settings.METRICS_TOKEN = "scrape-token"
    scheduled_audit.AUDITING.run_due()
    Account.objects.update(balance=1)
    scheduled_audit.AUDITING.run_due()
    assert not open_alerts()

    with time_machine.travel(timezone.now() + timedelta(days=1)) as clock:
        scheduled_audit.AUDITING.run_due()
        assert f"Account {account.pk} holds 1 " in open_alerts().get().message
        assert scrape(client)["crawlme_audit_breaches",] == 1
        Account.objects.update(balance=account.balance)
        clock.shift(timedelta(days=1))
        scheduled_audit.AUDITING.run_due()
        assert not open_alerts()


def test_a_stopping_worker_leaves_the_audit_to_the_next(store):
    AuditSchedule.objects.create(pk=1, due_at=timezone.now())
    lease = scheduled_audit.AUDITING.claim()
    tasks.stopping.set()
    try:
        scheduled_audit.AUDITING.run(lease)
    finally:
        tasks.stopping.clear()
    assert AuditSchedule.objects.get().finished_at is None
    scheduled_audit.AUDITING.run_due()
    assert AuditSchedule.objects.get().finished_at


@pytest.mark.once
@pytest.mark.parametrize("formatter", [logs.JsonFormatter, logs.TextFormatter])
@pytest.mark.parametrize(
    "text",
    [
        "key uidx_{0}",
        "secret whsec_{0}==",
        "Authorization: Bearer ya29.{0}",
        "cannot reach redis://:{0}@cache.test:6379/0",
        "GET https://engine.test/submit?site=a&apikey={0} failed",
        "DETAIL: Failing row contains (1, pbkdf2_sha256${0}).",
        "-----BEGIN PRIVATE KEY-----\n{0}\n-----END PRIVATE KEY-----",
    ],
)
def test_logs_hide_secrets_in_messages_and_exceptions(formatter, text, settings):
    secret = "c0ffee" * 8
    error = ValueError(text.format(secret))
    fields = {"msg": f"{settings.SECRET_KEY} %s", "args": (error,)}
    line = formatter().format(
        logging.makeLogRecord(fields | {"exc_info": (ValueError, error, None)})
    )
    assert "[hidden]" in line
    assert secret not in line
    assert settings.SECRET_KEY not in line
