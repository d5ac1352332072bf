"""Makes the tour's requests, and notes each answer without what differs from run to run."""

import csv
import io
import json
import re
from collections import defaultdict

import requests

from tests.support.stores import wait_until

HEADERS = ["Content-Type", "Content-Disposition", "Location", "Allow", "WWW-Authenticate"]
COUNTING_HEADERS = [
    "X-RateLimit-Limit",
    "X-RateLimit-Remaining",
    "X-RateLimit-Reset",
    "Retry-After",
]
# Sentences for people may be reworded; the docs tell programs not to read them.
_WORDS = "message|detail|error|fixes|warnings|problem|.*reason"
_CHANCE = "id|.*_ids?|next_cursor|instance|secret|api_key|key_hint|key_file_url|milliseconds"
_MASKED = re.compile(f"(?!stop_reason)(?:{_WORDS}|{_CHANCE})")
_SPELLINGS = {
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ": "<time>",
    r"^\d{4}-\d\d-\d\d$": "<day>",
    r"^\d{4}-\d\d$": "<month>",
    r"(?<=example\.com):\d+": "",
    r"(?<=/v1/crawls/)\w+|(?<=filename=\")c_\w+": "<crawl>",
    r"(?<=batch-)\d+": "<id>",
    r"\b[0-9a-f]{32}\b": "<key>",
}
VARIES = "<varies>"


def normalized(value, name="", varies=()):
    if name in varies:
        return VARIES
    if isinstance(value, dict):
        return {key: normalized(item, key, varies) for key, item in value.items()}
    if isinstance(value, list):
        return [normalized(item, name, varies) for item in value]
    if value not in (None, "") and _MASKED.fullmatch(name):
        return f"<{type(value).__name__}>"
    if isinstance(value, str):
        for pattern, stand_in in _SPELLINGS.items():
            value = re.sub(pattern, stand_in, value)
    return value


def _content(response):
    media = response.headers.get("Content-Type", "").partition(";")[0]
    if media == "text/csv":
        rows = csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"), newline=""))
        marked = response.content.startswith(b"\xef\xbb\xbf")
        cells = [{name: _cell(text) for name, text in row.items()} for row in rows]
        return {"byte_order_mark": marked, "columns": rows.fieldnames, "rows": cells}
    if media == "application/x-ndjson":
        return [json.loads(line) for line in response.content.splitlines()]
    return response.json() if media.endswith("json") else response.text


def _cell(text):
    return json.loads(text) if text.startswith(("[", "{")) else text


class Recorder:
    """A route is a method and a path as the OpenAPI document has it, less any `/api/v2/`."""

    def __init__(self, installation):
        self.url = installation.url
        self.keys = {name: account["api_key"] for name, account in installation.accounts.items()}
        self.session = requests.Session()
        self.document = self.session.get(f"{self.url}/api/v2/openapi.json").json()
        self.ids = defaultdict(lambda: 999_999)  # For the paths' parameters.
        self.answers = {}
        self.who = None

    def offers(self, route):
        method, path = _split(route)
        return method.lower() in self.document["paths"].get(path, {})

    def send(self, route, body=None, *, who=None, key=None, about=None, data=None, **query):
        method, path = _split(route)
        path = path.format_map(self.ids | (about or {}))
        headers = {"Authorization": f"Bearer {self.keys.get(who or self.who)}"}
        headers |= {"Idempotency-Key": key} if key else {}

        def answered():
            response = self.session.request(
                method, self.url + path, query, data, headers, json=body, timeout=60
            )
            # The tour tries more bad keys than one second admits.
            flooded = response.status_code == 429 and who not in (None, *self.keys)
            return not flooded and [response]

        return wait_until(answered, what=route)[0]

    def ask(self, route, case="", body=None, *, varies=(), **request):
        """Record an answer, and return its data. `varies` names fields that race a worker."""
        response = self.send(route, body, **request)
        headers = {name: response.headers.get(name) for name in HEADERS}
        headers |= {name: VARIES for name in COUNTING_HEADERS if name in response.headers}
        content = _content(response)
        answer = {
            "status": response.status_code,
            "headers": {name: value for name, value in headers.items() if value},
            "body": content,
        }
        self.note(" ".join([*_split(route), f"({case})" if case else ""]).strip(), answer, varies)
        return _data(content)

    def note(self, step, answer, varies=()):
        assert step not in self.answers, f"Two steps are called {step}"
        self.answers[step] = {
            part: normalized(value, varies=varies) for part, value in answer.items()
        }

    def wait(self, route, condition, **request):
        def met():
            data = _data(self.send(route, **request).json())
            return condition(data) and data

        return wait_until(met, what=route)


def _split(route):
    method, path = route.split()
    return method, path if path.startswith("/") else f"/api/v2/{path}"


def _data(content):
    return content.get("data", content) if isinstance(content, dict) else content
