"""The web process's peak memory under bodies of 4 MB that are built to cost the most."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import requests

from benchmarks.harness import Installation, peak_megabytes, print_table

SIZE = 4 * 2**20 - 200
FORM_SIZE = 2_600_000  # The most that Django reads of a form's fields.
AT_ONCE = 64
WIDE = "😀".encode()  # One such character makes a whole string take four bytes for each.
PASSWORD = "a long bench password"
JSON_FIELDS = [
    ("/api/v2/submissions", b"urls"),
    ("/api/v2/submissions?dry_run=true", b"urls"),
    ("/api/v2/index-status", b"urls"),
    ("/api/v2/webhooks", b"events"),
    ("/api/v2/credentials", b"secret"),
    ("/api/v2/sites", b"marked_paths"),
    ("/api/v2/watches", b"cap_period"),
    ("/v1/crawls", b"discovery"),
]
FORM_FIELDS = [
    ("/sign-in", "username"),
    ("/admin/login/", "username"),
    ("/submit", "urls"),
    ("/crawls/new", "include_patterns"),
    ("/admin/accounts/account/add/", "name"),
    ("/api/v2/imports", "name"),
]
Post = Callable[[], requests.Response]


def repeated(item: bytes, size: int = SIZE) -> bytes:
    return b",".join([item] * (size // (len(item) + 1)))


def json_values() -> Iterator[bytes]:
    for item in (b"null", b"0", b"1.5", b'"ab"', b'"%s"' % WIDE, b"{}"):
        yield b"[%s]" % repeated(item)
    yield b"[%s,%s]" % (repeated(b"[[[]]]", 460_000), repeated(b'"ab"', SIZE - 460_000))
    yield b"[%s,%s]" % (repeated(b'{"a":0}', 1_590_000), repeated(b'"ab"', SIZE - 1_590_000))
    yield b"{%s}" % b",".join(b'"%x":1.5' % key for key in range(SIZE // 12))
    yield b"[" * 190_000 + b"]" * 190_000
    yield b'["%s%s"]' % (WIDE, b"x" * SIZE)
    yield b"[%s]" % repeated(b'"%s%s"' % (WIDE, "é".encode() * 2100))


def form_values() -> Iterator[bytes]:
    for item in (b'"', b"x", b"ab\n", b"a.b\t", b"https://a.b/%s\n" % (b"x" * 200)):
        for size in (2**18 - 1, 780_000, FORM_SIZE, SIZE - 1000):
            yield (WIDE if size < FORM_SIZE else "春".encode()) + item * (size // len(item))


def posts(url: str, key: str) -> dict[str, list[Post]]:
    session = requests.Session()
    session.headers["Authorization"] = f"Bearer {key}"
    session.get(f"{url}/sign-in")
    token = {"csrfmiddlewaretoken": session.cookies["csrftoken"]}
    session.post(f"{url}/sign-in", {"username": "load", "password": PASSWORD, **token})
    assert "sessionid" in session.cookies
    headers = {**session.headers, "X-CSRFToken": session.cookies["csrftoken"]}
    post: Any = partial(requests.post, cookies=session.cookies.get_dict(), headers=headers)
    values, texts = list(json_values()), list(form_values())

    def post_json(path: str, field: bytes, value: bytes) -> Any:
        return post(url + path, b'{"url":"https://example.com/","%s":%s}' % (field, value))

    return {
        "JSON": [partial(post_json, *target, value) for value in values for target in JSON_FIELDS],
        "Forms": [
            partial(post, url + path, files={field: (None, text)})
            for text in texts
            for path, field in FORM_FIELDS
        ]
        + [partial(post, f"{url}/submit", {"urls": b"a\n" * n}) for n in (300_000, 650_000) * 4],
    }


def main(scale: float) -> None:
    rows = []
    with Installation(production=False) as installation:
        arguments = ("--sandbox", "--role", "admin", "--password", PASSWORD)
        key = installation.create_account("load", *arguments)["api_key"]
        installation.run("set_option", "rate_limit_per_minute", 10**9)
        for senders in (1, AT_ONCE):
            with (
                installation.serving("--only", "web") as service,
                ThreadPoolExecutor(senders) as pool,
            ):
                for kind, calls in posts(service.url, key).items():
                    statuses = Counter(pool.map(lambda call: call().status_code, calls))
                    shown = ", ".join(f"{n} × {status}" for status, n in sorted(statuses.items()))
                    rows.append([kind, senders, shown, round(peak_megabytes(service))])
    header = ["Bodies", "At once", "Answers", "Peak MB so far"]
    print_table("Bodies of up to 4 MB, one web process", header, rows)
