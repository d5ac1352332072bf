"""A customer's own credential that covers many sites."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from submissions.queue.dispatch.claim import claim
from submissions.queue.dispatch.worker import deliver
from tests.providers.support import statuses
from tests.support.dispatch import drain
from tests.support.providers.bing import BingWebmaster


def test_its_sites_wait_out_a_spent_rate_together(clock, api, own):
    sites = [f"https://s{n}.example.com/" for n in range(60)]
    own(BingWebmaster(*sites), calls_per_minute=1)
    api.submit(sites)
    deliver(claim())

    with CaptureQueriesContext(connection) as queries:
        assert claim() is None

    assert len(queries) < 2 * len(sites)
    drain()
    assert statuses() == {"SUCCESS": len(sites)}
