import re
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from django.conf import settings

from core.encryption import check_secret
from providers.connections.setup import add_provider
from submissions.models import Batch, BatchStatus
from tests.settings import STORES
from tests.support.accounts import AccountFactory, Api
from tests.support.concurrency import race
from tests.support.service import crawlme, kill, runs
from tests.support.stand_in import Answer, StandIn
from tests.support.stores import free_port, listens, wait_until


def submit(service, key, url):
    headers = {"Authorization": f"Bearer {key}"}
    address = f"{service.url}/api/v2/submissions"
    return requests.post(address, json={"urls": [url]}, headers=headers, timeout=60)


def all_delivered():
    return set(Batch.objects.values_list("status", flat=True)) == {BatchStatus.COMPLETED}


def test_dead_children_restart_and_all_die_with_their_parent(audited, serve):
    service = serve()
    key = re.search(r"uidx_\w+", service.output)[0]
    assert "Password:" in service.output
    kill(service.descendants())
    wait_until(service.is_up)
    assert submit(service, key, "https://example.com/a").status_code == 201
    wait_until(all_delivered)

    children = service.descendants()
    service.process.kill()
    wait_until(lambda: not any(map(runs, children)))
    wait_until(lambda: not listens(service.port))

    again = serve("--only", "web")
    assert "Password:" not in again.output
    assert "uidx_" not in again.output


@pytest.mark.once
def test_sigterm_finishes_the_request_and_the_delivery_in_flight(account, serve):
    called, may_answer = threading.Event(), threading.Event()

    def answer(call):
        if call.method == "GET":
            return Answer(200, account.indexnow_key)
        called.set()
        may_answer.wait(60)
        return Answer(200)

    with StandIn(answer) as engine:
        add_provider("indexnow", {"endpoint": engine.url})
        service, key = serve(), Api(account).key
        submit(service, key, f"{engine.origin()}/a")
        assert called.wait(60)
        body = b'{"urls": ["%s/b"]}' % engine.origin().encode()
        with socket.create_connection(("127.0.0.1", service.port)) as upload:
            upload.sendall(
                b"POST /api/v2/submissions HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
                b"Authorization: Bearer %s\r\nContent-Length: %d\r\n\r\n"
                % (key.encode(), len(body))
            )
            assert b"100 Continue" in upload.recv(1000)
            before = len(service.descendants())
            service.process.terminate()
            # Beat and the two idle workers leave at once.
            wait_until(lambda: sum(map(runs, service.descendants())) <= before - 3)
            upload.sendall(body)
            assert upload.recv(1000).startswith(b"HTTP/1.1 201")
        may_answer.set()
        assert service.process.wait(60) == 0
    assert Batch.objects.order_by("id").first().status == BatchStatus.COMPLETED
    assert Batch.objects.count() == 2


@pytest.mark.production_stores
def test_several_machines_start_and_migrate_at_once(new_stores, serve):
    services = race(*[lambda: serve("--only", "web", stores=new_stores)] * 3)
    assert sum("Password:" in service.output for service in services) == 1


@pytest.mark.production_stores
def test_a_frozen_or_absent_redis_blocks_no_request(audited, serve):
    key, redis = Api(AccountFactory(sandbox=True)).key, STORES.redis
    service = serve()
    try:
        redis.process.send_signal(signal.SIGSTOP)
        assert submit(service, key, "https://example.com/frozen").status_code == 201
        assert requests.get(f"{service.url}/readyz").json()["redis"] == "down"
        redis.stop()
        assert submit(service, key, "https://example.com/absent").status_code == 201
    finally:
        redis.stop()
        redis.start()
    wait_until(all_delivered)


@pytest.mark.production_stores
def test_without_redis_a_second_machine_may_not_serve(serve, tmp_path):
    serve("--only", "web", REDIS_URL="")
    elsewhere = {"CRAWLME_DATA_DIR": str(tmp_path), "CRAWLME_SECRET_KEY": settings.SECRET_KEY}

    done = crawlme("serve", "--port", free_port(), check=False, REDIS_URL="", **elsewhere)

    assert done.returncode == 1
    assert "Another server already uses this database" in done.stderr


@pytest.mark.once
def test_what_would_break_a_promise_refuses_to_start(serve):
    check_secret()
    running = serve("--only", "web")
    cases = {
        "needs Redis": (["--workers", 2], {}),
        "Another server already uses": ([], {}),
        "Cannot listen": (["--port", running.port], {}),
        "another secret": ([], {"CRAWLME_SECRET_KEY": settings.SECRET_KEY + "x"}),
        "CRAWLME_TRUSTED_PROXIES must": ([], {"CRAWLME_TRUSTED_PROXIES": "*"}),
    }

    def start(case):
        arguments, variables = case
        return crawlme("serve", "--port", free_port(), *arguments, check=False, **variables)

    with ThreadPoolExecutor(2) as pool:
        for cause, done in zip(cases, pool.map(start, cases.values()), strict=True):
            assert done.returncode == 1
            assert cause in done.stderr
            assert "Traceback" not in done.stderr
