"""What can go wrong."""

from collections.abc import Mapping
from typing import Any

from crawlme_client.results import Submitted

CANNOT_PAY = ("INSUFFICIENT_CREDITS", "PAYMENT_REQUIRED", "SPENDING_CAP_REACHED")


class CrawlMeError(Exception):
    """`code` is in upper case, whichever API answered.

    Where a call had been paid for in part, `sent` holds that part. Repeating the call with
    `idempotency_key` pays only for what is left.
    """

    code = "ERROR"
    sent: Submitted | None = None
    idempotency_key: str | None = None


class Refused(CrawlMeError):
    """The service said no, and that request charged nothing."""

    def __init__(
        self, code: str, message: str, status: int = 0, details: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(message)
        self.code, self.status, self.details = code, status, details or {}


class TooExpensive(Refused):
    """It would cost more than `max_cost`."""

    @classmethod
    def check(cls, cost: float, max_cost: float | None) -> None:
        if max_cost is not None and cost > max_cost:
            raise cls(
                "TOO_EXPENSIVE",
                f"This would cost {spelled(cost)}, and the maximum is {spelled(max_cost)}.",
                details={"credit_cost": cost},
            )


class Unconfirmed(CrawlMeError):
    """No clear answer came, so the request may have been carried out."""

    code = "UNCONFIRMED"


class StillRunning(CrawlMeError):
    """A wait ran out of time. The work goes on."""

    code = "STILL_RUNNING"


class InvalidWebhook(CrawlMeError):
    code = "INVALID_WEBHOOK"


def spelled(credits: float) -> str:
    number = f"{credits:,.2f}".rstrip("0").rstrip(".")
    return f"{number} credit{'' if number == '1' else 's'}"
