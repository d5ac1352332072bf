"""Adding many of the sites that a credential covers at once."""

from collections.abc import Collection

from django.db import transaction

from core.errors import Refusal
from providers.connections import sites
from providers.connections.lending import coverage
from providers.models import Credential
from sites.models import Site

MAX_AT_ONCE = 500


@transaction.atomic
def add(credential: Credential, hosts: Collection[str], *, monitor: bool = False) -> list[Site]:
    """All or none. A host that is a site already is passed over."""
    if not 0 < len(hosts) <= MAX_AT_ONCE:
        raise Refusal(f"Tick from 1 to {MAX_AT_ONCE} sites.")
    # With https where the engine lists both schemes.
    listed = sorted(coverage.shown(credential), key=lambda site: site.address)
    addresses = {site.host: site.address for site in listed}
    if unknown := sorted(set(hosts) - addresses.keys()):
        raise Refusal(f"The credential does not cover {unknown[0][:253]}. No site was added.")
    added = Site.objects.filter(account=credential.account_id).values_list("host", flat=True)
    new = sorted(set(hosts) - set(added))
    return [sites.add(credential.account_id, addresses[host], monitor=monitor) for host in new]
