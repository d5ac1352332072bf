"""Every input has a stated length, which is checked before what it holds."""

import json
import re
import threading

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from core.api import budget
from core.options import set_option
from tests.support.accounts import AccountFactory, Api, details_of, error_of
from tests.support.pages import signed_in, text_of

pytestmark = pytest.mark.once

# The specification has an overlong entry counted as invalid, while the others go on.
COUNTED_AS_INVALID = "NewBatch.urls[]"
SPECIFIED = {"get_balance", "list_submissions", "get_submission", "get_batch"}
SPECIFIED |= {"list_batch_submissions"}


@pytest.fixture
def document(audited):
    return Client().get("/api/v2/openapi.json").json()


@pytest.fixture
def agency(audited):
    set_option("rate_limit_per_minute", 10**6)
    return Api(AccountFactory(sandbox=True, role="reseller"))


def operations(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            yield method.upper(), path, operation


def json_bodies(document):
    for method, path, operation in operations(document):
        if content := operation.get("requestBody", {}).get("content", {}).get("application/json"):
            name = content["schema"]["$ref"].rpartition("/")[2]
            yield method, path, name, document["components"]["schemas"][name]


def unlimited(name, schema, named):
    schema = named.get(schema.get("$ref", "").rpartition("/")[2], schema)
    kinds = schema.get("type", [])
    kinds = {kinds} if isinstance(kinds, str) else set(kinds)
    if "oneOf" in schema:
        yield from (found for inner in schema["oneOf"] for found in unlimited(name, inner, named))
    elif "array" in kinds:
        yield from [] if "maxItems" in schema else [name]
        yield from unlimited(f"{name}[]", schema["items"], named)
    elif "properties" in schema:
        for field, inner in schema["properties"].items():
            yield from unlimited(f"{name}.{field}", inner, named)
    elif not kinds or kinds & {"string", "object"}:
        is_date = schema.get("format") in ("date", "date-time")
        yield from [] if is_date or {"maxLength", "enum"} & schema.keys() else [name]


def test_every_array_and_string_in_a_body_states_its_limit(document):
    bodies, named = list(json_bodies(document)), document["components"]["schemas"]

    assert len(bodies) > 15
    assert {found for *_, name, schema in bodies for found in unlimited(name, schema, named)} == {
        COUNTED_AS_INVALID
    }


def test_every_array_is_counted_before_its_items_are_read(document, agency):
    job = agency.post("imports", "https://example.com/", "text/plain").json()["data"]
    hook = agency.post("webhooks", {"url": "http://hooks.example.com/"}).json()["data"]
    watch = agency.post("watches", {"url": "http://example.com/map.xml"}).json()["data"]
    batch = agency.submit(["https://example.com/"]).json()["data"]["batch"]
    customer = agency.post("customers", {"name": "Oak"}).json()["data"]
    ids = {"import": job, "endpoint": hook, "watch": watch, "batch": batch, "customer": customer}
    ids["key"] = agency.post("keys", {"name": "CMS", "scopes": ["read"]}).json()["data"]
    ids["site"] = agency.post("sites", {"url": "example.com"}).json()["data"]
    tried = []

    for method, template, _, schema in json_bodies(document):
        path = re.sub(r"{(\w+)_id}", lambda at: str(ids.get(at[1], {"id": 1})["id"]), template)
        for field, inner in schema["properties"].items():
            if "maxItems" in inner:
                body = {"url": "https://example.com/"} if "url" in schema["properties"] else {}
                body[field] = [None] * (inner["maxItems"] + 1)
                response = agency.generic(method, path, json.dumps(body))
                assert response.status_code in (400, 422), (template, field)
                assert b"at most" in response.content, (template, field, response.content)
                tried.append(f"{template} {field}")

    assert {"/api/v2/index-status urls", "/api/v2/webhooks events"} < set(tried)


@pytest.mark.parametrize(
    ("path", "field"),
    [
        ("submissions", "action"),
        ("submissions", "max_cost"),
        ("submissions", "name"),
        ("submissions", "start_at"),
        ("customers", "email"),
        ("credentials", "secret"),
    ],
)
@pytest.mark.parametrize("value", ["x" * 50_000, ["x"] * 20_000], ids=["text", "array"])
def test_a_refusal_does_not_repeat_a_long_value(agency, path, field, value):
    response = agency.post(path, {"kind": "bing", "name": "Oak", field: value})

    assert error_of(response) == (422, "VALIDATION_ERROR")
    assert len(response.content) < 500


def test_each_of_our_own_lists_refuses_an_unknown_filter_by_name(document, agency):
    refused = set()
    for method, template, operation in operations(document):
        takes_a_query = any(one["in"] == "query" for one in operation.get("parameters", []))
        if method == "GET" and takes_a_query and operation["operationId"] not in SPECIFIED:
            response = agency.get(re.sub(r"{\w+}", "1", template), {"index_status": "indexed"})
            assert b"'index_status'" in response.content, template
            refused.add(template)

    assert {"/api/v2/submissions/search", "/api/v2/sites", "/api/v2/usage", "/v1/crawls"} < refused


def test_a_filter_given_twice_is_refused(agency):
    response = agency.get("batches?status=FAILED&status=PARTIAL")

    assert (response.status_code, details_of(response)) == (422, {"field": "status"})
    assert agency.get("batches/states?ids=1&ids=2&include=details").status_code == 200


def test_the_specified_endpoints_pass_over_what_they_do_not_know(agency):
    made = agency.post("submissions?x=1", {"urls": ["https://example.com/"]}).json()["data"]
    batch, row = f"batches/{made['batch_id']}", f"submissions/{made['submission_ids'][0]}"

    for path in ("balance", "submissions", row, batch, f"{batch}/submissions"):
        assert agency.get(path, {"index_status": "indexed"}).status_code == 200


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({"name": "x" * 300_000}, "“name” has over 262,144 characters"),
        ({"urls": '"' * 600_000}, "more text than a page can take"),
        ({"urls": "😀" + "x" * 800_000}, "more text than a page can take"),
    ],
    ids=["field", "escaped", "wide"],
)
def test_a_form_too_long_to_show_again_is_refused(account, form, cause):
    response = signed_in(account).post("/submit", form)

    assert response.status_code == 413
    assert cause in text_of(response)


def test_a_form_of_countless_escapes_is_refused_before_it_is_decoded(audited):
    body, media = "urls=" + "%0A" * 310_000, "application/x-www-form-urlencoded"

    assert Client().post("/sign-in", body, media).status_code == 413


def test_a_large_body_waits_for_room_and_gives_it_back(agency):
    padded = json.dumps({"urls": [None]}) + " " * 2 * 2**20
    answers = []
    sender = threading.Thread(target=lambda: answers.append(agency.post("index-status", padded)))

    with budget.FOR_LARGE.room_for(budget.LARGEST_BYTES):
        sender.start()
        sender.join(0.3)
        assert not answers
        thousand = [f"https://example.com/an-ordinary-page/{number}" for number in range(1000)]
        assert agency.submit(thousand).status_code == 201
    sender.join()
    file = SimpleUploadedFile("links.txt", b"https://example.com/\n" * 10_000)
    upload = Client().post("/api/v2/imports", {"file": file}, **agency.defaults)

    assert (answers[0].status_code, upload.status_code) == (422, 202)
    assert budget.FOR_LARGE.taken == budget.FOR_ORDINARY.taken == {}


def test_a_slow_request_does_not_keep_its_room(agency, monkeypatch):
    monkeypatch.setattr(budget.FOR_LARGE, "seconds", 0.1)

    with budget.FOR_LARGE.room_for(budget.LARGEST_BYTES):
        assert agency.post("index-status", "{}" + " " * 2**20).status_code == 422
