import json

import pytest

from core.api.document import openapi
from crawls.tasks import CRAWLING
from tests.imports.support import previewed
from tests.support.accounts import AccountFactory, Api
from tests.support.dispatch import drain
from tests.support.events import documented_events
from tests.support.stand_in import Answer, StandIn
from watches import control, rounds
from webhooks.endpoints import create_endpoint, send_test, set_low_balance_threshold
from webhooks.models import EventType

# tests/watches/test_telling.py brings these about, and reads them through the same check.
OF_SITES = {
    "credential.failed",
    "jump.held",
    "site.pages_lost",
    "site.recovered",
    "site.report_ready",
    "site.trouble",
}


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

    assert set(json.loads(openapi())["webhooks"]) == set(EventType)
    for kind in set(EventType) - OF_SITES:
        assert documented_events(kind), kind
