"""The main job, and what only a real server shows, against `serve` as a process."""

import json
import socket
from contextlib import closing
from http.client import HTTPConnection

import requests

from accounts.models import Account
from submissions.models import Batch
from tests.support.providers.indexnow import CustomerSite
from tests.support.stores import wait_until


def bearer(api):
    return {"Authorization": f"Bearer {api.key}"}


def test_a_batch_is_followed_to_its_refund(api, engine, site, serve):
    base = f"{serve().url}/api/v2"
    with CustomerSite() as keyless:
        urls = site.urls(900) + keyless.urls(100)
        made = requests.post(f"{base}/submissions", json={"urls": urls}, headers=bearer(api))
        assert made.json()["data"]["remaining_balance"] == 0
        wait_until(lambda: Batch.objects.get().completed_at)

    batch = requests.get(f"{base}/batches/{Batch.objects.get().pk}", headers=bearer(api)).json()
    assert [batch["data"][name] for name in ("status", "successful", "failed")] == [
        "PARTIAL",
        900,
        100,
    ]
    assert (engine.taken, api.balance) == (urls[:900], 100)


def test_requests_as_a_real_server_receives_them(api, engine, serve):
    service = serve("--only", "web")
    check_bodies(api, service)
    check_content_types(api, service)
    check_early_refusals(api, service)


def check_bodies(api, service):
    body = json.dumps({"urls": ["https://example.com/a"]}).encode()

    def post(data):
        return requests.post(f"{service.url}/api/v2/submissions", data, headers=bearer(api))

    def raw(length, content):
        head = f"POST /api/v2/submissions HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n"
        client = socket.create_connection(("127.0.0.1", service.port), 60)
        client.sendall(f"{head}Authorization: Bearer {api.key}\r\n\r\n".encode() + content)
        return client

    raw(len(body) + 5, body).close()  # An aborted upload, whose start is whole JSON.
    with raw(10**10, b"{") as client:
        assert client.recv(100).startswith(b"HTTP/1.1 413")
    oversized = body.ljust(4_194_305)
    assert post(oversized).json()["error"]["code"] == "PAYLOAD_TOO_LARGE"
    assert post(iter([oversized])).json()["error"]["code"] == "PAYLOAD_TOO_LARGE"
    assert not Batch.objects.exists()
    assert post(iter([body[:9], oversized[9:-1]])).status_code == 201


def check_content_types(api, service):
    for parameter in ("charset=utf-16", "charset=hex", "a*=unknown''%41", "a*0=x; a*=y"):
        headers = bearer(api) | {"Content-Type": f"application/json; {parameter}"}
        answer = requests.get(f"{service.url}/api/v2/submissions?per_page=7", headers=headers)
        assert answer.json()["data"]["pagination"]["per_page"] == 7
        assert int(answer.headers["Content-Length"]) == len(answer.content)


def check_early_refusals(api, service):
    """Unlike `requests`, this client reads no answer once sending has failed."""

    def post(headers):
        with closing(HTTPConnection("127.0.0.1", service.port, timeout=60)) as client:
            client.request("POST", "/api/v2/submissions", bytes(4_000_000), bearer(api) | headers)
            return client.getresponse().status

    assert post({"Idempotency-Key": "not this"}) == 400
    Account.objects.update(rate_limit_per_minute=1)
    assert post({}) == 429
