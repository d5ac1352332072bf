from datetime import timedelta
from urllib.parse import urlsplit

from django.utils import timezone

from providers.adapter import Action, Adapter, Handover, Outcome, Report, Verdict

FAILED = Outcome(Verdict.REJECTED, "The sandbox fails every URL whose path holds /fail.")


class Sandbox(Adapter):
    """Test mode: it reaches nobody, and takes a moment so that clients see PROCESSING."""

    label = "Sandbox"
    max_urls = 10_000
    one_origin = False
    actions = frozenset(Action)

    def send(self, handover: Handover) -> Report:
        return Report(Outcome(Verdict.ACCEPTED, until=timezone.now() + timedelta(seconds=1)))

    def poll(self, handover: Handover) -> Report:
        failures = {url: FAILED for url in handover.urls if "/fail" in urlsplit(url).path}
        return Report(Outcome(Verdict.DONE), failures)
