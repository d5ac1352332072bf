"""What sites, backlinks and customers' credentials take of their tenant's free storage."""

from django.db.models import QuerySet

from accounts.free_allowance import storage
from accounts.models import Account
from providers.models import Backlink, Credential
from sites.models import Site

ROW_BYTES = 1000


@storage.store("sites")
def _stored(accounts: QuerySet[Account]) -> int:
    sites = Site.objects.filter(account__in=accounts)
    credentials = Credential.objects.filter(account__in=accounts)
    links = Backlink.objects.filter(account__in=accounts).count()
    return (
        links * ROW_BYTES
        + storage.total(sites, ROW_BYTES + storage.length("marked_paths"))
        + storage.total(credentials, ROW_BYTES + storage.length("encrypted_config"))
    )
