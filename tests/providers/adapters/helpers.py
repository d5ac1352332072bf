import time
import uuid

from providers.adapter import Handover
from providers.registry import adapter_class


def adapter_for(stand_in, **changes):
    return adapter_class(stand_in.kind)(stand_in.config | changes)


def handover(urls, seconds=30, **fields):
    return Handover(uuid.uuid4().hex, urls, time.monotonic() + seconds, **fields)


def outcomes(report, urls):
    return [report.outcomes.get(url, report.default) for url in urls]


def verdicts(report, urls):
    return [outcome.verdict for outcome in outcomes(report, urls)]
