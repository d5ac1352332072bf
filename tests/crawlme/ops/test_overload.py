import resource
import select
import socket
from contextlib import ExitStack

import psycopg
import pytest
import requests
from django.db import connection
from django.test import RequestFactory

from core.db import sql
from core.options import set_option
from crawlme import wsgi
from crawlme.ops.serve import key_flood
from crawlme.ops.serve.processes import WEB_QUEUE, WEB_THREADS
from submissions.models import Batch
from tests.settings import STORES
from tests.support.accounts import AccountFactory, Api
from tests.support.concurrency import race
from tests.support.stores import SERVER_URL, wait_until


@pytest.mark.embedded_store
def test_a_full_disk_gives_an_error_and_no_charge(audited, serve):
    api = Api(AccountFactory(sandbox=True))
    service = serve("--only", "web")
    session = requests.Session()
    session.headers["Authorization"] = f"Bearer {api.key}"

    def limit_files(size):
        for process in service.descendants():
            process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def submit():
        order = {"json": {"urls": ["https://example.com/"]}, "headers": {"Idempotency-Key": "one"}}
        return session.post(f"{service.url}/api/v2/submissions", **order)

    limit_files(0)
    refused = submit()
    assert (refused.status_code, refused.json()["error"]["code"]) == (500, "INTERNAL_ERROR")
    assert session.get(f"{service.url}/api/v2/balance").json()["data"]["balance"] == 1000
    assert not Batch.objects.exists()
    limit_files(resource.RLIM_INFINITY)
    assert submit().status_code == 201
    assert api.balance == 999


@pytest.mark.once
def test_a_full_web_process_refuses_and_recovers_by_itself(audited, serve):
    set_option("rate_limit_per_minute", 100_000)
    api = Api(AccountFactory(sandbox=True))
    service = serve("--only", "web")

    def submit():
        order = {"urls": ["https://example.com/"]}
        headers = {"Authorization": f"Bearer {api.key}"}
        url = f"{service.url}/api/v2/submissions"
        return requests.post(url, json=order, headers=headers, timeout=30).status_code

    with ExitStack() as stalled:
        uploads = []
        for _ in range(WEB_THREADS + WEB_QUEUE + 10):
            upload = stalled.enter_context(socket.create_connection(("127.0.0.1", service.port)))
            upload.sendall(
                b"POST /api/v2/submissions HTTP/1.1\r\nHost: localhost\r\n"
                b"Authorization: Bearer %s\r\nContent-Length: 999\r\n\r\n{" % api.key.encode()
            )
            uploads.append(upload)
        assert select.select(uploads, [], [], 30)[0], "None of them was turned away"
        assert submit() == 503
        assert api.balance == 1000
    wait_until(lambda: submit() == 201)
    assert api.balance == 999


@pytest.mark.production_stores
def test_no_query_is_given_a_connection_that_the_server_has_closed(store):
    race(*[lambda: sql.execute("SELECT pg_sleep(0.1)")] * 4)
    connection.close()
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    with psycopg.connect(STORES.environment["DATABASE_URL"], autocommit=True) as server:
        assert server.execute(f"SELECT pg_terminate_backend(pid, 30000) {others}").fetchall()
    assert race(*[lambda: sql.fetch_one("SELECT 1")] * 4) == [(1,)] * 4


@pytest.mark.production_stores
def test_a_waiting_query_runs_when_the_server_is_back(store, caplog):
    def allow_connections(allowed):
        with psycopg.connect(SERVER_URL, autocommit=True) as server:
            server.execute(f"ALTER DATABASE {STORES.database} ALLOW_CONNECTIONS {allowed}")

    def come_back_after_the_pool_gave_up():
        try:
            wait_until(lambda: "reconnection attempt" in caplog.text)
        finally:
            allow_connections(True)

    sql.disconnect()
    allow_connections(False)
    assert race(lambda: sql.fetch_one("SELECT 1"), come_back_after_the_pool_gave_up)[0] == (1,)


def test_a_flood_of_bad_keys_is_refused_without_the_database(
    api, monkeypatch, django_assert_num_queries
):
    monkeypatch.setattr(key_flood, "BAD_KEYS_PER_SECOND", 3)
    application = wsgi.application()

    def status(key, path="/api/v2/balance"):
        request = RequestFactory().get(path, headers={"Authorization": f"Bearer {key}"})
        lines = []
        application(request.environ, lambda line, headers: lines.append(line))
        return int(lines[0][:3])

    assert status("uidx_bad") == 401
    application.guard.second_ends += 3600
    assert [status("uidx_bad") for _ in range(3)] == [401, 401, 429]
    with django_assert_num_queries(0):
        assert status("uidx_0123") == status("", "/v1/crawls") == 429
    assert status(api.key) == status("", "/healthz") == 200
    application.guard.second_ends -= 3600
    wait_until(lambda: status("uidx_bad") == 401)
