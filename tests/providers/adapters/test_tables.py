"""Each answer that a provider documents, and what it means for the URLs."""

from datetime import UTC, datetime

import pytest

from providers.adapter import Scope, Verdict
from providers.registry import adapter_class
from tests.providers.adapters.helpers import outcomes
from tests.support.providers import bing, google, yandex
from tests.support.providers.paid import refusal
from tests.support.stand_in import Answer

pytestmark = pytest.mark.once

FAIL = (Verdict.REJECTED, Scope.URL)
AGAIN = (Verdict.RETRY, Scope.URL)
FAULT = (Verdict.RETRY, Scope.PROVIDER)
SLOW_DOWN = OWN_FAULT = (Verdict.RETRY, Scope.CREDENTIAL)
DOUBT = (Verdict.UNKNOWN, Scope.PROVIDER)
QUOTA = (Verdict.QUOTA_SPENT, Scope.CREDENTIAL)
SITE_QUOTA = (Verdict.QUOTA_SPENT, Scope.HOST)
BROKEN = (Verdict.CREDENTIAL_BROKEN, Scope.CREDENTIAL)
NOT_OWNER = (Verdict.CREDENTIAL_BROKEN, Scope.HOST)


def older_google_error(status, reason):
    return Answer(status, {"error": {"code": status, "errors": [{"reason": reason}]}})


GOOGLE = [
    (google.error(403, "Failed to verify the URL ownership."), FAIL),
    (google.error(403, "Off", "SERVICE_DISABLED"), BROKEN),
    (older_google_error(403, "accessNotConfigured"), BROKEN),
    (google.error(429, "Publish requests per day", "rateLimitExceeded"), QUOTA),
    (google.error(429, "", "rateLimitExceeded", quota_limit="RequestsPerDayPerProject"), QUOTA),
    (older_google_error(403, "dailyLimitExceeded"), QUOTA),
    (google.error(429, "Requests per minute"), SLOW_DOWN),
    (older_google_error(403, "rateLimitExceeded"), SLOW_DOWN),
    (google.error(403, "The project is suspended", "CONSUMER_SUSPENDED"), OWN_FAULT),
    (google.error(503, "Unavailable"), FAULT),
    (Answer(200, {}), FAULT),
]
TABLES = {
    "google": [
        *GOOGLE,
        *((google.multipart([(0, answer)]), meaning) for answer, meaning in GOOGLE),
        (google.multipart([(0, google.error(400, "Invalid attribute"))]), FAIL),
        (google.error(400, "The batch itself is malformed"), OWN_FAULT),
    ],
    "bing": [
        *((bing.error(code, "Daily QUOTA exceeded"), SITE_QUOTA) for code in (2, 8)),
        *((bing.error(code), BROKEN) for code in (3, 6)),
        (bing.error(14), NOT_OWNER),
        *((bing.error(code), OWN_FAULT) for code in (1, 2)),
        (bing.error(4), SLOW_DOWN),
        (bing.error(17), (Verdict.RETRY, Scope.PROVIDER)),
        (bing.error(5), (Verdict.RETRY, Scope.HOST)),
        *((bing.error(code), FAIL) for code in (7, 8)),
        (bing.error(7, "Invalid: https://shop.example.com/quota"), FAIL),
        (Answer(200, {}), FAULT),
    ],
    "yandex": [
        (yandex.error(400, "INVALID_URL"), FAIL),
        (yandex.error(403, "INVALID_OAUTH_TOKEN"), BROKEN),
        (yandex.error(403, "INVALID_USER_ID"), BROKEN),
        (Answer(401), BROKEN),
        (yandex.error(404, "HOST_NOT_VERIFIED"), NOT_OWNER),
        (yandex.error(409, "URL_ALREADY_ADDED"), AGAIN),
        (yandex.error(429, "QUOTA_EXCEEDED"), SITE_QUOTA),
        (yandex.error(429, "TOO_MANY_REQUESTS_ERROR"), SLOW_DOWN),
        (Answer(202, {}), FAULT),
    ],
    "speedyindex": [
        (Answer(200, {"code": 1}), QUOTA),
        (Answer(402), QUOTA),
        (Answer(200, {"code": 2}), FAIL),
        (Answer(413), FAIL),
        *((Answer(200, {"code": code}), SLOW_DOWN) for code in (-2, 3)),
        (Answer(429), SLOW_DOWN),
        (Answer(401), BROKEN),
        (Answer(200, {"code": 0}), DOUBT),
        (Answer(500), DOUBT),
    ],
    "rapidurlindexer": [
        (Answer(400, {"message": "Invalid project name or URLs"}), FAIL),
        (Answer(401), BROKEN),
        (Answer(403, {"message": "No permission"}), BROKEN),
        (Answer(403, {"message": "Not enough Credits"}), QUOTA),
        (Answer(403, "<html>Credits: our firewall</html>"), OWN_FAULT),
        (Answer(429), SLOW_DOWN),
        (Answer(201, {}), DOUBT),
        (Answer(500), DOUBT),
    ],
    "crawlme": [
        (refusal(401, "UNAUTHENTICATED"), BROKEN),
        (refusal(403, "FORBIDDEN"), BROKEN),
        (refusal(402, "INSUFFICIENT_CREDITS"), QUOTA),
        (refusal(422, "VALIDATION_ERROR", minimum_batch_size=5), AGAIN),
        (refusal(429, "RATE_LIMITED"), SLOW_DOWN),
        (refusal(503, "MAINTENANCE"), FAULT),
        (refusal(503, "PROVIDER_UNAVAILABLE"), FAULT),
        (refusal(500, "INTERNAL_ERROR"), DOUBT),
    ],
}


@pytest.mark.parametrize("kind", TABLES)
def test_each_answer_to_a_submission(case, kind):
    for answer, meaning in TABLES[kind]:
        handover = case.handover(1)
        case.provider.answer_next(answer)
        (outcome,) = outcomes(case.adapter.send(handover), handover.urls)
        assert (outcome.verdict, outcome.scope) == meaning, answer


@pytest.mark.parametrize(
    ("kind", "now", "reset"),
    [
        ("google", "2027-01-10T07:59", "2027-01-10T08:00"),
        ("google", "2027-01-10T08:00", "2027-01-11T08:00"),
        ("google", "2027-03-14T09:00", "2027-03-15T07:00"),  # The clocks go forward.
        ("google", "2027-11-07T07:30", "2027-11-08T08:00"),  # And back.
        ("yandex", "2027-01-10T21:30", "2027-01-11T21:00"),
        ("bing", "2027-01-10T23:59", "2027-01-11T00:00"),
    ],
)
def test_a_quota_starts_again_at_the_providers_midnight(kind, now, reset):
    now, reset = (datetime.fromisoformat(text).replace(tzinfo=UTC) for text in (now, reset))
    assert adapter_class(kind).quota_reset(now) == reset
