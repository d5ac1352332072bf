"""One key in several of an agency's accounts.

Each such copy would show its holder all of the agency's sites. So a new one is refused, and one
that is there already is confined: it serves only the hosts that it has loans for.
"""

import hashlib
import re

from django.db.models import Q, QuerySet

from accounts import activity
from accounts.models import Account
from core.errors import Refusal
from providers.connections.lending import coverage
from providers.models import Credential, Loan
from providers.signals import announce_change, hosts_wanted
from sites.models import Site


class KeyShared(Refusal):
    status, code = 409, "LEND_INSTEAD"

    def __init__(self, credential: Credential) -> None:
        super().__init__(
            "This key is connected in another of your agency's accounts, so nothing was saved."
            " The agency connects it once, in its own account, and lends you your sites: under"
            " Customers, Lending, or with POST /loans.",
            field="secret",
        )
        self.credential = credential


def digest_of(credential: Credential) -> str:
    """No secret of ours goes into it, so it outlasts a rotation and a restore."""
    identity = f"{credential.provider.kind}\n{credential.connect().identity()}"
    return hashlib.sha256(identity.encode()).hexdigest()


def without_count(message: str) -> str:
    """A test's message counts all of the key's sites."""
    return re.sub(r"covers \S+ verified sites?", "is limited to the sites listed", message)


def with_key(agency_id: int, key_digest: str) -> QuerySet[Credential]:
    family = Q(account_id=agency_id) | Q(account__reseller_id=agency_id)
    return Credential.objects.filter(family, key_digest=key_digest).exclude(key_digest="")


def of(credential: Credential) -> QuerySet[Credential]:
    """The copies that customers hold of their agency's credential."""
    same = with_key(credential.account_id, credential.key_digest)
    return same.exclude(account_id=credential.account_id).select_related("account")


def confined_in(agency_id: int) -> QuerySet[Credential]:
    return Credential.objects.filter(account__reseller_id=agency_id, confined=True)


def keep_apart(credential: Credential, actor: Account) -> None:
    """Under the provider's lock, before a credential is stored with a key that is new to it."""
    account = credential.account
    if not account.reseller_id:
        for copy in of(credential).filter(confined=False):
            _confine(copy, actor)
    elif not credential.confined:
        same = with_key(account.reseller_id, credential.key_digest)
        if same.exclude(account=account, confined=False).exists():
            raise KeyShared(credential)


def _confine(copy: Credential, actor: Account) -> None:
    hosts = set(Site.objects.filter(account=copy.account).values_list("host", flat=True))
    for _, more in hosts_wanted.send(None, account_id=copy.account_id):
        hosts.update(more or ())
    Loan.objects.bulk_create(
        Loan(credential=copy, account=copy.account, host=host)
        for host in sorted(coverage.of_hosts(copy, hosts))
    )
    message = without_count(copy.check_message)
    Credential.objects.filter(pk=copy.pk).update(confined=True, check_message=message)
    deed = f"Limited the credential {copy} to the sites added or submitted so far"
    activity.record(copy.account, deed, actor)
    announce_change(copy.account_id)
