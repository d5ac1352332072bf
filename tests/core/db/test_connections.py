"""How the service reaches PostgreSQL and Redis."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest
import redis
import requests

from submissions.models import Status, Submission
from tests.support.accounts import AccountFactory, Api
from tests.support.certificates import self_signed
from tests.support.pgbouncer import POOL_SIZE, pgbouncer
from tests.support.service import crawlme
from tests.support.stores import RedisServer, wait_until

pytestmark = pytest.mark.production_stores

SHOW_SETTINGS = """
from core.db import sql
names = "enable_seqscan", "jit", "idle_in_transaction_session_timeout"
print(*(sql.fetch_one("SELECT current_setting(%s)", [name])[0] for name in names))
"""
USE_EACH_CLIENT = """
from celery import Celery
from core.api import rate_limit
from core.jobs import broker
from crawlme import celery; from crawlme.ops.monitoring import readiness
publisher = Celery(set_as_current=False)
publisher.conf.update(broker.broker_settings(max_retries=0))
for connection in celery.build_app().connection_for_read(), publisher.connection_for_write():
    try:
        connection.connect()
        print("connected")
    except Exception as error:
        print("refused" if "certificate verify failed" in str(error) else error)
rate_limit.REDIS_TIMEOUT_SECONDS = 30
rate_limit.hit("someone", 10)
print(readiness.parts()["redis"])
"""


def shell(code, **variables):
    return crawlme("shell", "-v0", "-c", code, **variables).stdout.split()


def test_the_service_runs_behind_pgbouncer_even_when_that_is_full(audited, serve, tmp_path):
    api = Api(AccountFactory(sandbox=True))
    with pgbouncer() as address, ExitStack() as others:
        assert shell(SHOW_SETTINGS, DATABASE_URL=address) == ["off", "off", "1min"]
        crawlme("backup", tmp_path / "backup", DATABASE_URL=address)
        service = serve(DATABASE_URL=address)
        wait_until(lambda: requests.get(f"{service.url}/readyz").ok)

        for _ in range(POOL_SIZE):  # Each takes a place, or waits for the next one.
            other = psycopg.connect(address)
            others.callback(other.close)
            other.pgconn.send_query(b"SELECT 1")

        def order(number):
            return requests.post(
                f"{service.url}/api/v2/submissions",
                json={"urls": [f"https://example.com/{number}"]},
                headers={"Authorization": f"Bearer {api.key}"},
            ).status_code

        with ThreadPoolExecutor(16) as clients:
            assert set(clients.map(order, range(32))) == {201}
        wait_until(lambda: Submission.objects.filter(status=Status.SUCCESS).count() == 32)
        others.close()
        service.stop()


def test_the_operators_own_session_settings_win(store):
    address = f"{os.environ['DATABASE_URL']}?options=-cjit%3Don"
    assert shell(SHOW_SETTINGS, DATABASE_URL=address) == ["off", "on", "1min"]


@pytest.mark.parametrize(
    ("name", "trusted_by", "works"),
    [
        ("IP:127.0.0.1", None, False),
        ("DNS:other.example.com", "machine", False),
        ("DNS:other.example.com", "address", False),
        ("IP:127.0.0.1", "machine", True),
        ("IP:127.0.0.1", "address", True),
    ],
)
def test_every_client_checks_redis_certificate(store, tmp_path, request, name, trusted_by, works):
    certificate, key = self_signed(tmp_path, name)
    server = RedisServer(tls=(certificate, key))
    request.addfinalizer(server.stop)
    variables = {"REDIS_URL": server.url}
    if trusted_by == "machine":
        variables["SSL_CERT_FILE"] = str(certificate)
    elif trusted_by == "address":
        variables["REDIS_URL"] += f"?ssl_ca_certs={certificate}"

    broker = "connected" if works else "refused"
    assert shell(USE_EACH_CLIENT, **variables) == [broker, broker, str(works)]
    with redis.Redis.from_url(server.url, ssl_cert_reqs="none") as client:
        assert client.exists("crawlme:rate:someone") == works
