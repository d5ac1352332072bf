"""Asking DNS whether a host name's owner has published our token."""

from django.conf import settings

from accounts.models import AgencyHost
from core.db import sql
from core.errors import Refusal

SECONDS = 8


class NoAnswer(Refusal):
    """DNS did not say whether the record is there."""


def is_published(host: AgencyHost) -> bool:
    # Late, since few processes ever need it.
    import dns.exception
    import dns.resolver

    sql.release()
    try:
        resolver = dns.resolver.Resolver(configure=settings.DNS_SERVER is None)
        if settings.DNS_SERVER:
            address, resolver.port = settings.DNS_SERVER
            resolver.nameservers = [address]
        records = resolver.resolve(f"{host.record_name}.", "TXT", lifetime=SECONDS)
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
        return False
    except dns.exception.DNSException:
        raise NoAnswer(
            f"The name servers of {host} gave no answer. Try again in a few minutes."
        ) from None
    return any(b"".join(record.strings).strip() == host.record_text.encode() for record in records)
