"""The main job, and what only a real server shows, against `serve` as a process."""

import json
import socket

import requests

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


def test_bodies_as_a_real_server_receives_them(api, engine, serve):
    service = serve("--only", "web")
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
