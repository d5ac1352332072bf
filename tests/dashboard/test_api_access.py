import re

import orjson
import pytest
from django.test import Client
from lxml import html

from accounts.lifecycle import set_api_access
from core.api.document import openapi
from tests.support.accounts import AccountFactory
from tests.support.pages import press, signed_in, text_of
from tests.support.stand_in import Answer, StandIn


def key_in(response):
    found = re.search(r"uidx_[0-9a-f]{48}", response.content.decode())
    return found and found[0]


def status_with(key):
    return Client().get("/api/v2/balance", headers={"Authorization": f"Bearer {key}"}).status_code


def test_a_key_needs_approval_is_shown_once_and_can_be_replaced_and_revoked(store):
    account = AccountFactory(api_access=False)
    client = signed_in(account)
    assert key_in(client.post("/api-access/key", follow=True)) is None
    assert "request is waiting" in text_of(
        press(client, client.get("/api-access"), "Request access")
    )
    set_api_access(account, True)

    created = press(client, client.get("/api-access"), "Create a key")
    assert "no-store" in created["Cache-Control"]
    assert status_with(key_in(created)) == 200
    later = client.get("/api-access")
    assert key_in(later) is None
    assert "Last used just now" in text_of(later)

    replaced = press(client, later, "Regenerate")
    reloaded = press(client, later, "Regenerate")
    assert key_in(reloaded) is None
    assert (status_with(key_in(created)), status_with(key_in(replaced))) == (401, 200)

    press(client, reloaded, "Revoke")
    assert status_with(key_in(replaced)) == 401


def test_the_downloaded_key_file_passes_the_check(account):
    client = signed_in(account)
    download = client.get("/api-access/indexnow-key-file")
    name = re.search('filename="(.*)"', download["Content-Disposition"])[1]
    files = {}

    with StandIn(lambda call: files.get(call.path, Answer(404))) as site:
        assert "is missing" in text_of(client.post("/api-access", {"site": site.origin()}))
        files[f"/{name}"] = Answer(200, download.content)
        assert "is in place" in text_of(client.post("/api-access", {"site": f"{site.origin()}/a"}))
        calls = len(site.calls)
        assert "cannot be fetched" in text_of(client.post("/api-access", {"site": site.url}))
        assert len(site.calls) == calls


@pytest.mark.once
def test_the_reference_shows_every_operation(store):
    document = orjson.loads(openapi())
    paths = document["paths"] | document["webhooks"]
    page = html.fromstring(Client().get("/docs").content)

    assert set(page.xpath("//article/@id")) == {
        operation["operationId"] for methods in paths.values() for operation in methods.values()
    }
    submitting = page.get_element_by_id("submit_urls").text_content()
    assert """-d '{"urls": ["https://example.com/page"]}'""" in submitting
    assert "data.remaining_balance" in submitting
