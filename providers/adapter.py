"""The interface between the dispatcher and a provider. An adapter only translates."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, StrEnum, auto
from typing import Any, ClassVar


class Action(StrEnum):
    UPDATE = "update"
    DELETE = "delete"


class Verdict(Enum):
    DONE = auto()  # The provider took and processed the URL.
    ACCEPTED = auto()  # The provider has it; poll later.
    REJECTED = auto()  # For good: the URL fails and is refunded.
    UNKNOWN = auto()  # The call may have landed; the same delivery is resumed.
    # With these three the provider certainly does not have the URL, which may go elsewhere.
    RETRY = auto()
    QUOTA_SPENT = auto()
    CREDENTIAL_BROKEN = auto()


class Scope(Enum):
    """What a retry, a spent quota or a broken credential is about, and so what may rest."""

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


@dataclass(frozen=True)
class CoveredSite:
    id: str  # The provider's own name for it.
    prefix: str  # `https://example.com/shop/`, or `example.com` for a domain and its subdomains.


@dataclass(frozen=True)
class CredentialCheck:
    works: bool
    message: str  # With no secret in it.
    sites: Sequence[CoveredSite] = ()
    balance: float | None = None  # In URLs, where the provider bills.


class Adapter(ABC):
    """Register a subclass under the entry point group `crawlme.providers`."""

    label: ClassVar[str]
    default_endpoint: ClassVar[str] = ""
    settings: ClassVar[Sequence[Setting]] = ()
    max_urls: ClassVar[int]  # In one handover.
    max_in_flight: ClassVar[int] = 8
    calls_per_minute: ClassVar[int | None] = None
    one_origin: ClassVar[bool] = True  # Whether a handover's URLs must share their origin.
    needs_site: ClassVar[bool] = False  # Whether it serves only sites that its credential covers.
    bills: ClassVar[bool] = False  # Whether sending a URL twice costs twice.
    actions: ClassVar[frozenset[Action]] = frozenset({Action.UPDATE})

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.config = config
        self.endpoint: str = (config.get("endpoint") or self.default_endpoint).rstrip("/")

    @abstractmethod
    def send(self, handover: Handover) -> Report: ...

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
