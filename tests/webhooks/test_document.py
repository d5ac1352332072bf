import json

import jsonschema
import pytest

from core.api.document import openapi
from crawls.tasks import CRAWLING
from tests.imports.support import previewed
from tests.support.accounts import AccountFactory, Api
from tests.support.dispatch import drain
from tests.support.stand_in import Answer, StandIn
from watches import control, rounds
from webhooks.endpoints import create_endpoint, send_test, set_low_balance_threshold
from webhooks.models import EventType, Message


@pytest.mark.once
def test_every_event_is_as_the_openapi_document_describes_it(audited):
    account = AccountFactory(sandbox=True, credits=1000)
    api = Api(account)
    send_test(create_endpoint(account, "http://hooks.example.com/in"))
    set_low_balance_threshold(account, 1000_00)
    api.submit(["https://example.com/a"])
    drain()
    previewed(account, "No URL here")
    with StandIn(lambda _: Answer(404)) as site:
        control.create(account.pk, f"{site.origin()}/sitemap.xml")
        rounds.WATCHING.run_due()
        api.post("/v1/crawls", json.dumps({"url": site.origin()}))
        CRAWLING.run_due()

    document = json.loads(openapi())
    for schema in document["components"]["schemas"].values():
        schema["additionalProperties"] = False
    events = [json.loads(message.body) for message in Message.objects.all()]
    assert {event["type"] for event in events} == set(document["webhooks"]) == set(EventType)
    for event in events:
        body = document["webhooks"][event["type"]]["post"]["requestBody"]["content"]
        schema = body["application/json"]["schema"] | {"components": document["components"]}
        jsonschema.validate(event, schema)
