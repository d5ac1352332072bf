import json
import socket
import ssl
from contextlib import ExitStack
from http import HTTPStatus

import pytest
import requests

from crawlme.ops.serve.processes import WEB_THREADS
from tests.support.nginx import Nginx
from tests.support.service import crawlme
from tests.support.stores import wait_until

PUBLIC = {"CRAWLME_PUBLIC_URL": "https://index.example.com", "CRAWLME_LOG_REQUESTS": "true"}
FORGED = {"X-Forwarded-For": "203.0.113.9", "X-Forwarded-Proto": "https"}


def seen_as(service, response):
    name = response.headers["X-Request-Id"]
    line = json.loads(next(line for line in service.output.splitlines() if name in line))
    return line["client"], line["scheme"]


# `make test` alone needs no nginx.
@pytest.mark.production_stores
def test_behind_the_shipped_proxy(api, serve):
    service = serve("--only", "web", CRAWLME_TRUSTED_PROXIES="127.0.0.1", **PUBLIC)
    key = {"Authorization": f"Bearer {api.key}"}
    with Nginx(service.port) as nginx, ExitStack() as stalled:
        page = nginx.request("GET", "/admin/login/", headers=FORGED | {"X-Forwarded-Proto": "http"})
        assert seen_as(service, page) == ("127.0.0.1", "https")
        assert "max-age" in page.headers["Strict-Transport-Security"]
        assert "Secure" in page.headers["Set-Cookie"]

        # More stalled uploads than the web process has threads.
        tls = ssl.create_default_context(cafile=nginx.certificate)

        def stall(count):
            for _ in range(count):
                plain = socket.create_connection(("127.0.0.1", nginx.port))
                upload = stalled.enter_context(tls.wrap_socket(plain, server_hostname="127.0.0.1"))
                upload.sendall(
                    b"POST /api/v2/submissions HTTP/1.1\r\nHost: index.example.com\r\n"
                    b"Authorization: Bearer %s\r\nContent-Length: 999\r\n\r\n{" % api.key.encode()
                )

        stall(WEB_THREADS + 16)
        balance = nginx.request("GET", f"/api/v2/balance?apikey={api.key}", headers=key)
        assert balance.json()["data"]["balance"] == 1000
        huge = nginx.request("POST", "/api/v2/submissions", headers=key, data=b" " * 6 * 2**20)
        assert (huge.status_code, huge.json()["error"]["code"]) == (413, "PAYLOAD_TOO_LARGE")

        stall(30)
        wait_until(lambda: nginx.request("GET", "/healthz").status_code == 429)
        crowded = nginx.request("GET", "/v1/crawls")
        assert (crowded.json()["code"], crowded.headers["Retry-After"]) == ("rate_limited", "1")
        stalled.close()
        wait_until(lambda: nginx.request("GET", "/healthz").ok)

        service.stop()
        gone = nginx.request("POST", "/api/v2/submissions", headers=key, json={})
        assert (gone.status_code, gone.json()["error"]["code"]) == (502, "BAD_GATEWAY")
        log = (nginx.folder / "access.log").read_text()
        assert balance.headers["X-Request-Id"] in log
        assert api.key not in log


@pytest.mark.production_stores
def test_the_proxys_own_errors_keep_their_status_and_speak_as_each_api_does():
    def check(status, code, problem_code=None, method="POST", query="", **request):
        envelope, problem, page = (
            nginx.request(method, path + query, **request)
            for path in ("/api/v2/submissions", "/v1/crawls", "/submit")
        )
        assert envelope.status_code == problem.status_code == page.status_code == status
        assert envelope.headers["Content-Type"] == "application/json"
        error = envelope.json()["error"]
        assert error["code"] == code
        assert problem.headers["Content-Type"] == "application/problem+json"
        assert problem.json() == {
            "code": problem_code or code.lower(),
            "title": HTTPStatus(status).phrase,
            "detail": error["message"],
            "status": status,
            "instance": problem.json()["instance"],
        }
        assert page.headers["Content-Type"] == "text/plain"
        assert error["message"].startswith(page.text.strip())
        assert "Retry-After" not in problem.headers
        return error["message"]

    silent = socket.create_server(("127.0.0.1", 0))
    with silent, Nginx(silent.getsockname()[1], patience="100ms") as nginx:
        assert "same Idempotency-Key" in check(504, "GATEWAY_TIMEOUT")
        silent.close()
        assert "may have carried out" in check(502, "BAD_GATEWAY")
        check(413, "PAYLOAD_TOO_LARGE", data=b" " * 6 * 2**20)
        check(405, "METHOD_NOT_ALLOWED", method="TRACE")
        check(414, "VALIDATION_ERROR", "invalid_request", query="?" + "a" * 9000)
        check(400, "VALIDATION_ERROR", "invalid_request", headers={"Cookie": "a" * 9000})


@pytest.mark.once
def test_only_a_named_proxy_says_who_the_client_is(serve):
    service = serve("--only", "web", CRAWLME_TRUSTED_PROXIES="127.0.0.2, 10.0.0.0/8", **PUBLIC)
    url = f"{service.url}/admin/login/"
    direct = requests.get(url, headers=FORGED, allow_redirects=False)
    assert seen_as(service, direct) == ("127.0.0.1", "http")
    assert direct.headers["Location"].startswith("https://")

    with requests.Session() as proxy:
        proxy.get_adapter(url).init_poolmanager(1, 1, source_address=("127.0.0.2", 0))
        chain = {"X-Forwarded-For": "198.51.100.1, 203.0.113.9, 10.1.2.3"}
        assert seen_as(service, proxy.get(url, headers=FORGED | chain)) == ("203.0.113.9", "https")


@pytest.mark.once
def test_the_deployment_check_is_clean(store):
    arguments = ["check", "--deploy", "--fail-level", "WARNING"]
    crawlme(*arguments, CRAWLME_TRUSTED_PROXIES="127.0.0.1", **PUBLIC)
