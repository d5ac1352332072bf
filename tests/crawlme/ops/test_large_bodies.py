import http.client
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

FULL = b" " * 4 * 2**20
NULLS = b'{"urls": [%s], "url": "https://example.com/"}' % b",".join([b"null"] * 800_000)
WORDS = b'{"events": [%s], "url": "https://example.com/"}' % b",".join([b'"ab"'] * 800_000)


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


@pytest.mark.once
def test_large_bodies_get_their_answers_in_little_memory(api, serve):
    service = serve("--only", "web")

    def post(path, body, key=api.key):
        # This client sends the whole body before it reads, and so meets any broken pipe.
        connection = http.client.HTTPConnection("127.0.0.1", service.port, timeout=120)
        headers = {"Authorization": f"Bearer {key}", "Cookie": f"csrftoken={'a' * 32}"}
        headers["Content-Type"] = "application/x-www-form-urlencoded"
        connection.request("POST", path, body, headers)
        status = connection.getresponse().status
        connection.close()
        return status

    assert post("/api/v2/submissions", FULL, key="uidx_bad") == 401
    assert post("/v1/crawls", FULL, key="uidx_bad") == 401
    assert post("/api/v2/batches/1/cancel", FULL) == 404
    assert post("/sign-in", FULL) == 400
    costly = [("/api/v2/index-status", NULLS), ("/api/v2/webhooks", WORDS)] * 8
    with ThreadPoolExecutor(len(costly)) as pool:
        assert set(pool.map(lambda call: post(*call), costly)) == {422}

    assert max(map(peak_megabytes, service.descendants())) < 300
