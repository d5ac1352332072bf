"""One real service for all the client's tests, and an account of its own for each."""

import io
import json
import os
import subprocess
import sys
from itertools import count
from typing import NamedTuple

import pytest
import requests

from crawlme_client import Client, transport
from crawlme_client.command.main import main
from tests.contract.installation import RUN_COMMANDS
from tests.support import database
from tests.support.service import MANAGE, ROOT, Service, environment
from tests.support.sitemaps.site import Site
from tests.support.stand_in import Answer, StandIn
from tests.support.stores import Stores

CREDITS = 200
BATCH_SIZE = 20  # Under the client's own, so that short lists are split.
OPTIONS = {
    "rate_limit_per_minute": 100_000,
    "maximum_batch_size": BATCH_SIZE,
    "starter_fetches_per_day": 100_000,
    "active_crawls": 100,
}
_numbers = count()


class Installed(NamedTuple):
    url: str
    agency_key: str


@pytest.fixture(scope="session")
def installed(django_db_setup):
    stores = Stores.create(production=False)
    database.copy_migrated(stores.folder)
    commands = [
        ["create_account", "agency", "--role", "reseller", "--sandbox", "--credits", "1000000"],
        *(["set_option", name, str(value)] for name, value in OPTIONS.items()),
    ]
    printed = subprocess.check_output(
        [*MANAGE, "shell", "-v0", "-c", RUN_COMMANDS],
        input=json.dumps(commands),
        env=environment(stores),
        text=True,
    )
    service = Service("--workers", "1", stores=stores)
    yield Installed(service.url, json.loads(printed.splitlines()[0])["api_key"])
    service.stop()
    service.log.unlink()
    stores.destroy()


class Relay(StandIn):
    """Stands before the service as a proxy does. `meddle` may answer in its place."""

    def __init__(self, target):
        self.target, self.meddle = target, lambda call: self.forward(call)
        super().__init__()

    def answer(self, call):
        return self.meddle(call)

    def forward(self, call):
        url, headers = self.target + call.handler.path, dict(call.headers)
        answer = requests.request(call.method, url, data=call.body, headers=headers)
        return Answer(answer.status_code, answer.content)

    def lose_first_answers(self):
        """Every POST is carried out, and its answer is lost once."""
        seen = set()

        def meddle(call):
            answer, request = self.forward(call), (call.path, call.body)
            if call.method == "POST" and request not in seen:
                return seen.add(request)
            return answer

        self.meddle = meddle


@pytest.fixture
def customer(installed, monkeypatch):
    """Calls the API directly. The client finds the same account in the environment."""

    def call(key, method, path, body=None):
        url, headers = f"{installed.url}/api/v2/{path}", {"Authorization": f"Bearer {key}"}
        answer = requests.request(method, url, json=body, headers=headers)
        assert answer.ok, answer.text
        return answer.json()["data"]

    body = {"name": f"shop-{next(_numbers)}", "allowance": CREDITS}
    made = call(installed.agency_key, "POST", "customers", body)
    key = call(installed.agency_key, "POST", f"customers/{made['id']}/key", {})["api_key"]
    monkeypatch.setenv("CRAWLME_URL", installed.url)
    monkeypatch.setenv("CRAWLME_API_KEY", key)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "client"))
    monkeypatch.setattr(transport, "FIRST_PAUSE", 0.001)
    return lambda *request: call(key, *request)


@pytest.fixture
def spent(customer):
    return lambda: CREDITS - customer("GET", "balance")["balance"]


@pytest.fixture
def relay(installed, customer, monkeypatch):
    with Relay(installed.url) as relay:
        monkeypatch.setenv("CRAWLME_URL", relay.url)
        yield relay


@pytest.fixture
def client(relay):
    with Client() as client:
        yield client


@pytest.fixture
def site():
    with Site() as site:
        site.has_pages = True
        yield site


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(customer, capsys, monkeypatch):
    def run(*words, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return Ran(main(list(map(str, words))), *capsys.readouterr())

    return run


@pytest.fixture
def on_the_path(customer, tmp_path, monkeypatch):
    """The command as a program, for recipes that name it."""
    program = tmp_path / "crawlme-client"
    program.write_text(f'#!/bin/sh\nexec {sys.executable} -m crawlme_client "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")


def urls(number, folder="p"):
    return [f"https://example.com/{folder}/{n}" for n in range(number)]
