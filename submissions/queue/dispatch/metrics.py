"""What the dispatcher counts."""

from collections import Counter as Occurrences
from collections.abc import Collection

from django.utils import timezone
from prometheus_client import Counter, Histogram

from providers.adapter import Report
from submissions.models import Delivery
from submissions.queue.parcels import Packed

HAND_OFF = Histogram(
    "crawlme_hand_off_seconds",
    "For each delivery, from when its oldest URL was due to its first call to the provider.",
    buckets=[0.025, 0.05, 0.1, 0.25, 0.5, 1, 5, 30, 300, 3600],
)
OUTCOMES = Counter(
    "crawlme_provider_outcomes", "What providers answered, in URLs.", ["provider", "verdict"]
)


def count_hand_off(delivery: Delivery, parcels: Collection[Packed]) -> None:
    if delivery.turn == 1 and parcels:
        due_at = min(parcel.due_at for parcel in parcels)
        HAND_OFF.observe(max(0, (timezone.now() - due_at).total_seconds()))


def count_outcomes(delivery: Delivery, report: Report, urls: Collection[str]) -> None:
    outcomes = Occurrences(report.outcomes.values())
    outcomes[report.default] += len(urls) - len(report.outcomes)
    for outcome, count in outcomes.items():
        if count > 0:
            OUTCOMES.labels(delivery.provider_id, outcome.verdict.name.lower()).inc(count)
