"""Connecting Search Console by signing in, where the operator has set an OAuth client."""

import secrets
import time
from typing import NamedTuple

from accounts.access.tenants import slow_request
from accounts.models import Account
from core.errors import Refusal
from providers.adapters.google import Google, sign_in
from providers.adapters.http import CHECK_SECONDS, Stop
from providers.connections import credentials, setup
from providers.connections.lending import copies
from providers.models import Credential

KIND = "google"
LASTS_SECONDS = 1800
STALE = "That sign-in was not started here, is used already or is too old. Sign in again."


class Attempt(NamedTuple):
    """Kept in the browser's session until Google sends the browser back."""

    account_id: int
    redirect_uri: str
    state: str
    verifier: str
    begun_at: float


def is_offered(account: Account) -> bool:
    return sign_in.is_set_up() and not account.sandbox and KIND in credentials.connectable()


def made(credential: Credential) -> bool:
    """Whether it came from a sign-in, and not from a key file."""
    secret = credential.config.get(credentials.secret_setting(Google).name)
    return sign_in.SignedInUser.read(secret) is not None


def begin(account: Account, redirect_uri: str) -> tuple[Attempt, str]:
    """Also returns where to send the browser."""
    if not is_offered(account):
        raise Refusal("Signing in with Google is not offered for this account.")
    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(64)
    query = sign_in.consent_query(redirect_uri, state, verifier)
    attempt = Attempt(account.pk, redirect_uri, state, verifier, time.time())
    return attempt, f"{_google().consent_url}?{query}"


def finish(
    account: Account, attempt: Attempt | None, state: str, code: str, actor: Account
) -> Credential:
    """Signing in again as the same person renews the credential, which keeps its loans."""
    if not (
        attempt
        and secrets.compare_digest(attempt.state.encode(), state.encode())
        and attempt.account_id == account.pk
        and time.time() < attempt.begun_at + LASTS_SECONDS
    ):
        raise Refusal(STALE)
    if not code:
        raise Refusal("Google gave no permission, so nothing was connected.")
    credentials.count_test(account.pk)
    grant = sign_in.code_grant(code, attempt.redirect_uri, attempt.verifier)
    try:
        with slow_request(account.pk):
            user = _google().redeem(grant, time.monotonic() + CHECK_SECONDS)
    except Stop as stop:
        advice = stop.outcome.advice or "Google gave no clear answer. Sign in again."
        raise Refusal(f"Nothing was connected. {advice}") from None
    secret, fresh = user.as_secret(), Credential(provider=setup.provider_for_customers(KIND))
    fresh.config = {credentials.secret_setting(Google).name: secret}
    if known := account.credentials.filter(key_digest=copies.digest_of(fresh)).first():
        credentials.change(known, secret=secret, actor=actor)
        return known
    return credentials.connect(account, KIND, secret, name=user.email[:100], actor=actor)


def _google() -> Google:
    return Google(setup.provider_for_customers(KIND).config)
