"""Schemathesis makes requests from our OpenAPI document, and holds the answers to it."""

import socket
from types import SimpleNamespace

import pytest
import schemathesis
from django.core.wsgi import get_wsgi_application
from django.test import Client
from django.utils import timezone
from hypothesis import Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from core.http import addresses
from core.options import set_option
from submissions.queue.dispatch.worker import deliver_due
from tests.support.accounts import AccountFactory, Api

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
]
SPEC_PATHS = [
    "/api/v2/balance",
    "/api/v2/submissions",
    "/api/v2/submissions/{submission_id}",
    "/api/v2/batches/{batch_id}",
    "/api/v2/batches/{batch_id}/submissions",
]


def no_such_host(*_, **__):
    raise socket.gaierror(socket.EAI_NONAME, "No such host")


@pytest.fixture
def document(audited):
    return Client().get("/api/v2/openapi.json").json()


@pytest.fixture
def schema(document):
    schema = schemathesis.openapi.from_dict(document)
    schema.app = get_wsgi_application()
    return schema


def test_the_document_needs_no_key_and_is_valid(document, schema):
    schema.validate()

    assert document["openapi"] == "3.1.0"
    assert document["paths"].keys() >= set(SPEC_PATHS)


def test_real_answers_match_the_document(schema):
    api = Api(AccountFactory(sandbox=True))
    headers = {"Authorization": f"Bearer {api.key}"}
    submit = schema["/api/v2/submissions"]["POST"].Case(body={"urls": ["https://a.example/", "x"]})
    made = submit.call_and_validate(headers=headers, checks=CHECKS).json()["data"]
    deliver_due()

    ids = {"batch_id": made["batch_id"], "submission_id": made["submission_ids"][0]}
    for path in SPEC_PATHS:
        used = {name: value for name, value in ids.items() if name in path}
        case = schema[path]["GET"].Case(path_parameters=used, query={"include": "details"})
        assert case.call_and_validate(headers=headers, checks=CHECKS).status_code == 200


@pytest.mark.once
def test_an_agencys_answers_match_the_document(schema):
    api = Api(AccountFactory(sandbox=True, role="reseller"))
    headers = {"Authorization": f"Bearer {api.key}", "Idempotency-Key": "k"}
    ids = {"month": f"{timezone.now():%Y-%m}"}

    def call(method, path, query=None, **body):
        used = {name: value for name, value in ids.items() if f"{{{name}}}" in path}
        case = schema[f"/api/v2/{path}"][method].Case(path_parameters=used, query=query, **body)
        response = case.call_and_validate(headers=headers, checks=CHECKS)
        assert response.status_code < 300, response.text
        return response.json()["data"]

    order = {"urls": ["https://a.example/", "x", ""], "name": "Spring", "spread_days": 2}
    hook = {"url": "http://hooks.example.com/"}
    ids["endpoint_id"] = call("POST", "webhooks", body=hook)["id"]
    ids["customer_id"] = call("POST", "customers", body={"name": "Oak"})["id"]
    call("POST", "customers/{customer_id}/allowance", body={"amount": 5})
    call("POST", "customers/{customer_id}/key", body={})
    call("POST", "submissions", body=order | {"dry_run": True, "max_cost": 0})
    ids["batch_id"] = call("POST", "submissions", body=order)["batch_id"]
    call("PATCH", "batches/{batch_id}", body={"per_day": 1})
    call("POST", "batches/{batch_id}/cancel")
    call("POST", "batches/{batch_id}/resubmit", body={"include_cancelled": True})
    call("GET", "batches/states", {"ids": f"{ids['batch_id']},0"})
    call("GET", "usage", {"group_by": "day,account,host"})
    for path in ("batches", "submissions/search", "ledger", "statements/{month}", "customers"):
        assert next(iter(call("GET", path).values()))
    assert call("GET", "webhooks/{endpoint_id}/messages")["messages"]


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_no_generated_request_breaks_the_document(schema, mode, monkeypatch):
    # A generated body can name any host, and none of them is ours to look up.
    monkeypatch.setattr(
        addresses, "socket", SimpleNamespace(**vars(socket) | {"getaddrinfo": no_such_host})
    )
    set_option("rate_limit_per_minute", 10**6)
    api = Api(AccountFactory(sandbox=True, role="reseller"))
    called = set()

    for result in schema.get_all_operations():
        operation = result.ok()
        if mode.is_negative and not (operation.body or list(operation.query)):
            continue

        @settings(max_examples=25 if operation.path in SPEC_PATHS else 4, phases=[Phase.generate])
        @given(operation.as_strategy(generation_mode=mode))
        def call(case):
            case.call_and_validate(headers={"Authorization": f"Bearer {api.key}"}, checks=CHECKS)
            called.add(case.operation.path)

        call()

    assert "/api/v2/submissions" in called


def test_the_document_names_the_headers_that_a_429_carries(document, api):
    set_option("rate_limit_per_minute", 1)
    sent = [api.get("balance") for _ in range(2)][-1].headers
    described = document["paths"]["/api/v2/balance"]["get"]["responses"]["429"]["headers"]

    assert described.keys() == {name for name in sent if name.startswith(("X-Rate", "Retry"))}
