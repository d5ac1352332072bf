"""Step 2: call the provider, outside any transaction."""

from collections.abc import Callable
from dataclasses import replace

from providers.adapter import Adapter, Outcome, Report, Verdict
from providers.connections import checks
from providers.routing import calls, router
from providers.routing.router import Route
from submissions.models import Delivery

RAISED = Report(Outcome(Verdict.UNKNOWN, detail="The adapter raised an error; see the log."))
# Customers' credentials are for providers that do not bill, so the URLs can go elsewhere.
DISCONNECTED = Report(
    Outcome(Verdict.RETRY, "The credential was removed or taken back.", untried=True)
)

Connect = Callable[[], Adapter]


def send(
    delivery: Delivery, route: Route, urls: list[str], deadline: float, connect: Connect
) -> Report:
    def call() -> Report:
        handover = route.handover(delivery.name.hex, urls, deadline, delivery.action)
        handover = replace(handover, state=delivery.state)
        try:
            adapter = connect()
        except router.Disconnected:
            return DISCONNECTED
        if delivery.accepted:
            report = adapter.poll(handover)
        else:
            report = adapter.send(handover) if delivery.turn == 1 else adapter.resume(handover)
        calls.count_further(route, adapter.calls_made)
        return route.with_advice(report)

    return checks.guarded(call, RAISED)
