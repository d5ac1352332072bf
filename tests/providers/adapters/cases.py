"""Every kind of provider, with its stand-in and what a handover to it needs."""

import uuid
from dataclasses import dataclass, field, replace

from providers.adapter import Adapter, Verdict
from tests.providers.adapters.helpers import adapter_for, handover
from tests.support.providers.base import ProviderStandIn
from tests.support.providers.bing import BingWebmaster
from tests.support.providers.google import GoogleApis
from tests.support.providers.indexnow import CustomerSite, IndexNowEngine
from tests.support.providers.paid import RapidService, SpeedyIndexService, UpstreamService
from tests.support.providers.yandex import YandexWebmaster, host_id

SITE = "https://shop.example.com/"
PAID = {service.kind: service for service in (UpstreamService, SpeedyIndexService, RapidService)}
OWNED = {service.kind: service for service in (GoogleApis, BingWebmaster, YandexWebmaster)}
KEYED = [*OWNED, *PAID]
KINDS = ["indexnow", *KEYED]


@dataclass
class Case:
    provider: ProviderStandIn
    prefix: str = SITE
    fields: dict = field(default_factory=dict)

    @classmethod
    def start(cls, kind, started):
        if kind in PAID:
            return cls(started(PAID[kind]()))
        if kind in OWNED:
            site = host_id(SITE) if kind == "yandex" else SITE
            return cls(started(OWNED[kind](SITE)), fields={"site": site})
        key = uuid.uuid4().hex
        prefix = f"{started(CustomerSite(key)).origin()}/"
        return cls(started(IndexNowEngine()), prefix, {"indexnow_key": key})

    @property
    def adapter(self) -> Adapter:
        """A new one each time, as in a worker."""
        return adapter_for(self.provider)

    def handover(self, count=3, **fields):
        count = min(count, self.adapter.max_urls)
        urls = [f"{self.prefix}caf%C3%A9?page={number}&a=b" for number in range(count)]
        return handover(urls, **self.fields, **fields)

    def follow(self, first, report=None, calls=6):
        """Carry a delivery on as the dispatcher would. Return each URL's last outcome."""
        report = report or self.adapter.send(first)
        latest, outcomes, accepted = first, {}, False
        for _ in range(calls):
            outcomes |= {url: report.outcomes.get(url, report.default) for url in latest.urls}
            still = (Verdict.ACCEPTED, Verdict.UNKNOWN)
            urls = [url for url in latest.urls if outcomes[url].verdict in still]
            if not urls:
                break
            accepted |= any(outcomes[url].verdict is Verdict.ACCEPTED for url in urls)
            state = latest.state if report.state is None else report.state
            latest = replace(latest, urls=urls, state=state)
            report = (self.adapter.poll if accepted else self.adapter.resume)(latest)
        return [outcomes[url] for url in first.urls]

    def verdicts(self, first, report=None):
        return [outcome.verdict for outcome in self.follow(first, report)]

    def accepted(self, count=3):
        """A handover that the provider has taken, as `poll` gets it."""
        first = self.handover(count)
        return replace(first, state=self.adapter.send(first).state)
