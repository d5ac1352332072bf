"""Proof of a site: a credential that covers it, or the account's own key at the host's root."""

from collections.abc import Iterable

from core.errors import Refusal
from providers.routing.eligible_providers import EligibleProviders

NEEDED = (
    "Monitoring needs proof that the site is yours. Connect a search engine's account that covers"
    " it, or publish your account's key file at its root."
)


class SiteNotProved(Refusal):
    code = "SITE_NOT_PROVED"


def holds(account_id: int, host: str) -> bool:
    return bool(among(account_id, [host]))


def among(account_id: int, hosts: Iterable[str]) -> set[str]:
    """Those that are proved. The operator's credentials show nothing of the customer."""
    eligible = EligibleProviders(account_id)
    eligible.load(asked := set(hosts))
    return {
        host
        for host in asked
        if eligible.rules(host).verified or any(c.credential_id for c in eligible.covered(host))
    }
