"""Step 2: call the provider, outside any transaction."""

from dataclasses import replace

from providers import calls, checks, routing
from providers.adapter import Outcome, Report, Verdict
from providers.routing import Route
from submissions.dispatch.claim import Lease

RAISED = Report(Outcome(Verdict.UNKNOWN, detail="The adapter raised an error; see the log."))
# Customers' credentials are for providers that do not bill, so the URLs can go elsewhere.
DISCONNECTED = Report(Outcome(Verdict.RETRY, "The credential was removed.", untried=True))


def send(lease: Lease, urls: list[str]) -> Report:
    return checks.guarded(lambda: _call(lease, urls), RAISED)


def _call(lease: Lease, urls: list[str]) -> Report:
    delivery = lease.delivery
    route = Route(**delivery.route)
    handover = route.handover(delivery.name.hex, urls, lease.deadline, delivery.action)
    handover = replace(handover, state=delivery.state)
    try:
        adapter = routing.connect(route)
    except routing.Disconnected:
        return DISCONNECTED
    if delivery.accepted:
        report = adapter.poll(handover)
    else:
        report = adapter.send(handover) if delivery.turn == 1 else adapter.resume(handover)
    calls.count_further(route, adapter.calls_made)
    return route.with_advice(report)
