"""The interface between the dispatcher and a provider. An adapter only translates."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from enum import Enum, StrEnum, auto
from typing import Any, ClassVar
from zoneinfo import ZoneInfo

from core.urls import trim


class Action(StrEnum):
    UPDATE = "update"
    DELETE = "delete"


class Verdict(Enum):
    DONE = auto()  # The provider took and processed the URL.
    ACCEPTED = auto()  # The provider has it; poll later.
    REJECTED = auto()  # For good: the URL fails and is refunded.
    UNKNOWN = auto()  # The call may have landed; the same delivery is resumed.
    # With these three the URL may go elsewhere: a provider that bills certainly does not have it.
    RETRY = auto()
    QUOTA_SPENT = auto()
    CREDENTIAL_BROKEN = auto()


class Scope(Enum):
    """What a retry, a spent quota or a broken credential is about, and so what cools down."""

    URL = auto()
    HOST = auto()
    CREDENTIAL = auto()
    PROVIDER = auto()


@dataclass(frozen=True, eq=False)
class Outcome:
    verdict: Verdict
    reason: str = ""  # For the customer: says what to do, and never names a provider.
    detail: str = ""  # For the operator: what the provider said, with no secret in it.
    until: datetime | None = None  # The quota's reset, or the earliest next attempt.
    scope: Scope = Scope.URL
    untried: bool = False  # With RETRY: the URL was only held back, which costs it no attempt.
    advice: str = ""  # What to mend, for the credential's owner alone; then it is the reason.
    throttled: bool = False  # We were told to slow down: `scope` waits, for longer each time.


@dataclass(frozen=True)
class Report:
    """`default` stands for every URL that `outcomes` leaves out."""

    default: Outcome
    outcomes: Mapping[str, Outcome] = field(default_factory=dict)
    state: Mapping[str, Any] | None = None  # JSON; comes back in the next `Handover.state`.


@dataclass(frozen=True)
class Handover:
    """One delivery, as its adapter sees it. The URLs are distinct, and those still open."""

    name: str  # 32 hex digits, the same each time this delivery is resumed or polled.
    urls: Sequence[str]
    deadline: float  # On `time.monotonic`; all calls for this handover end by then.
    action: Action = Action.UPDATE
    indexnow_key: str = ""
    key_location: str = ""
    site: str = ""  # The `CoveredSite.id` that the URLs belong to, where the provider has sites.
    state: Mapping[str, Any] = field(default_factory=dict)

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()


@dataclass(frozen=True)
class Setting:
    """One entry of an adapter's configuration."""

    name: str
    label: str
    secret: bool = False
    required: bool = False
    is_file: bool = False  # Its value is the text of a file.


@dataclass(frozen=True)
class CoveredSite:
    id: str  # The provider's own name for it.
    prefix: str  # `https://example.com/shop/`, or `example.com` for a domain and its subdomains.
    can_submit: bool = True  # False where the credential may only inspect the site.


@dataclass(frozen=True)
class CredentialCheck:
    works: bool
    message: str  # With no secret in it.
    sites: Sequence[CoveredSite] = ()
    balance: float | None = None  # In URLs, where the provider bills.
    conclusive: bool = True  # False if the provider gave no verdict: test again later.
    quota_holder: str = ""  # Credentials with the same holder draw on one daily quota.


@dataclass(frozen=True)
class Finding:
    """Whether a search engine has indexed a URL."""

    indexed: bool | None  # None if the engine does not say.
    reason: str = ""  # For the customer.
    coverage: str = ""  # That reason as an `IndexReason`, if it is Google's.
    canonical: str = ""  # The URL that the engine chose in its place, if any.
    crawled_at: datetime | None = None


@dataclass(frozen=True)
class IndexReport:
    """Without `findings`, `outcome` says why: REJECTED for good, or anything else for now."""

    outcome: Outcome
    findings: Mapping[str, Finding] = field(default_factory=dict)


@dataclass(frozen=True)
class SearchReport:
    """Pages that the engine showed in its results on one day."""

    outcome: Outcome
    impressions: Mapping[str, int] = field(default_factory=dict)  # By URL, in normal form.
    next_row: int = 0  # Where to go on, if the day has more.


class Adapter(ABC):
    """Register a subclass under the entry point group `crawlme.providers`."""

    label: ClassVar[str]
    default_endpoint: ClassVar[str] = ""
    settings: ClassVar[Sequence[Setting]] = ()
    max_urls: ClassVar[int]  # In one handover.
    max_in_flight: ClassVar[int] = 8
    calls_per_minute: ClassVar[int | None] = None
    each_url_is_a_call: ClassVar[bool] = False  # Whether a batch's parts count toward that rate.
    one_origin: ClassVar[bool] = True  # Whether a handover's URLs must share their origin.
    needs_site: ClassVar[bool] = False  # Whether it serves only sites that its credential covers.
    joins_twins: ClassVar[bool] = False  # Whether a site may stand for its `twins.prefixes`.
    bills: ClassVar[bool] = False  # Whether sending a URL twice costs twice.
    actions: ClassVar[frozenset[Action]] = frozenset({Action.UPDATE})
    engines: ClassVar[Sequence[str]] = ()  # The search engines that it reaches, where known.
    marked_only: ClassVar[bool] = False  # Whether it may get only job and livestream pages.
    customers_connect: ClassVar[bool] = False  # Whether customers may bring a credential.

    daily_quota: ClassVar[int | None] = None  # In URLs; None if only the provider knows it.
    quota_per_site: ClassVar[bool] = False  # Otherwise the quota is the credential's.
    quota_zone: ClassVar[str] = "UTC"  # Daily quotas start again at midnight there.

    inspections_per_day: ClassVar[int] = 0  # For each site; above 0 if it has `inspect`.
    inspections_per_minute: ClassVar[int] = 0
    has_search_data: ClassVar[bool] = False  # Whether it has `shown`, besides `inspect`.
    sells_checks: ClassVar[bool] = False  # Whether it has `checker`.
    report_after: ClassVar[timedelta | None] = None  # Set if it has `index_report`.
    refunds_unindexed: ClassVar[bool] = False  # For URLs that its last report finds not indexed.

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.config = config
        self.calls_made = 0  # Those beyond a handover's first are added to the rate.
        self.endpoint: str = (config.get("endpoint") or self.default_endpoint).rstrip("/")

    @abstractmethod
    def send(self, handover: Handover) -> Report: ...

    def vet(self, handover: Handover) -> Outcome | None:
        """Fetch what `send` needs from the customer's site. An outcome stands for all the URLs.

        It is called before a notice, which meanwhile takes none of the provider's calls at once.
        """
        return None

    def resume(self, handover: Handover) -> Report:
        """An earlier `send` may have landed.

        An adapter that bills looks for it first, and answers UNKNOWN while it cannot look.
        """
        return self.send(handover)

    def poll(self, handover: Handover) -> Report:
        """Ask about ACCEPTED URLs. If the question itself fails, answer UNKNOWN."""
        raise NotImplementedError

    def check(self) -> CredentialCheck:
        """Test the configuration with a call that costs nothing."""
        return CredentialCheck(True, "There is no credential to test.")

    def secrets(self) -> Iterator[str]:
        """What must be taken out of anything that is stored or shown."""
        for setting in self.settings:
            if setting.secret and (value := self.config.get(setting.name)):
                yield trim(str(value))

    def cost_of_a_url(self) -> str:
        """What the provider charges the operator, in words."""
        return "the provider's price for one URL" if self.bills else "nothing"

    def identity(self) -> str:
        """Equal for two secrets that open the same account at the provider."""
        return "\n".join(str(self.config.get(s.name, "")) for s in self.settings if s.secret)

    def knows_any(self, deliveries: Mapping[str, Mapping[str, Any]], deadline: float) -> bool:
        """Whether the account behind this key has one of these deliveries, by name and state.

        Where `bills` is set, a key that has none may not take over deliveries that are open.
        """
        return True

    def quota_left(self, site: str, deadline: float) -> int | None:
        """The URLs that the provider will still take for a site today, if it says."""
        return None

    def inspect(self, handover: Handover) -> IndexReport:
        """Ask the engine about URLs of `handover.site`, each of which uses one inspection.

        A report with an outcome other than DONE keeps the findings made before it stopped.
        """
        raise NotImplementedError

    def shown(
        self, site: str, host: str, day: date, first_row: int, deadline: float
    ) -> SearchReport:
        """The pages on one host of a covered site that had impressions on that day."""
        raise NotImplementedError

    def index_report(self, handover: Handover) -> IndexReport:
        """The provider's own findings, from `report_after` past a delivery's end.

        The handover holds that delivery's name, URLs and last state.
        """
        raise NotImplementedError

    def checker(self) -> "Adapter":
        """An adapter whose deliveries only check URLs. Once DONE, its `index_report` has them."""
        raise NotImplementedError

    @classmethod
    def quota_reset(cls, now: datetime) -> datetime:
        midnight = now.astimezone(ZoneInfo(cls.quota_zone)).replace(
            hour=0, minute=0, second=0, microsecond=0
        )
        return (midnight + timedelta(days=1)).astimezone(now.tzinfo)
