"""Step 2: call the provider, outside any transaction."""

import logging
import traceback

from core import sql
from providers import routing
from providers.adapter import Action, Handover, Outcome, Report, Verdict
from providers.routing import Route
from submissions.dispatch.claim import Lease

logger = logging.getLogger(__name__)


def send(lease: Lease, urls: list[str]) -> Report:
    delivery = lease.delivery
    route = Route(**delivery.route)
    handover = Handover(
        name=delivery.name.hex,
        urls=urls,
        deadline=lease.deadline,
        action=Action(delivery.action),
        indexnow_key=route.indexnow_key,
        key_location=route.key_location,
        site=route.site,
        state=delivery.state,
    )
    try:
        adapter = routing.connect(route)
        sql.release()
        if delivery.accepted:
            return adapter.poll(handover)
        return adapter.send(handover) if delivery.turn == 1 else adapter.resume(handover)
    except Exception as error:
        # The exception's own text could quote a key, so only its type and place are logged.
        place = "".join(traceback.format_tb(error.__traceback__))
        logger.error("Delivery %s raised %s at\n%s", delivery, type(error).__name__, place)
        return Report(Outcome(Verdict.UNKNOWN, detail=f"The adapter raised {type(error).__name__}"))
