"""Refusals: errors that name their cause to the caller, whichever interface was used."""

from collections.abc import Iterable, Mapping
from typing import Any


class Refusal(Exception):
    """Nothing was done. The API shows `code` and `details` too; pages and commands, the message."""

    status = 422
    code = "VALIDATION_ERROR"
    headers: Mapping[str, str] = {}

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.details = details


class MalformedRequest(Refusal):
    status = 400


class InvalidJson(Refusal):
    status, code = 400, "INVALID_JSON"


class Unauthenticated(Refusal):
    status, code = 401, "UNAUTHENTICATED"
    headers = {"WWW-Authenticate": "Bearer"}


class InsufficientCredits(Refusal):
    status, code = 402, "INSUFFICIENT_CREDITS"


class Forbidden(Refusal):
    status, code = 403, "FORBIDDEN"


class NotFound(Refusal):
    status, code = 404, "NOT_FOUND"


class MethodNotAllowed(Refusal):
    status, code = 405, "METHOD_NOT_ALLOWED"

    def __init__(self, allowed: Iterable[str]) -> None:
        self.headers = {"Allow": ", ".join(allowed)}
        super().__init__(f"This endpoint takes only {self.headers['Allow']}.")


class IdempotencyConflict(Refusal):
    status, code = 409, "IDEMPOTENCY_CONFLICT"


class PayloadTooLarge(Refusal):
    status, code = 413, "PAYLOAD_TOO_LARGE"


class RateLimited(Refusal):
    status, code = 429, "RATE_LIMITED"

    def __init__(self, seconds: int) -> None:
        super().__init__(f"The rate limit is used up. Try again in {seconds} s.")
        self.headers = {"Retry-After": str(seconds)}


class ServerFault(Refusal):
    status, code = 500, "SERVER_ERROR"


class Maintenance(Refusal):
    status, code = 503, "MAINTENANCE"
