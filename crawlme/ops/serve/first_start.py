"""The accounts that a new installation begins with."""

import secrets

from django.db import transaction

from accounts.access.keys import issue_key
from accounts.lifecycle import create_account, unused_name
from accounts.models import Account, Role

SANDBOX_CREDITS = 1000_00

WELCOME = """
CrawlMe is set up. These secrets are shown only now.

  Admin:        {url}/admin/
  Name:         {admin}
  Password:     {password}

  Sandbox key:  {key}  (1,000 test credits)

Try it:

  curl {url}/api/v2/submissions \\
    -H "Authorization: Bearer {key}" \\
    -d '{{"urls": ["https://example.com/a", "https://example.com/fail"]}}'

The sandbox reaches no search engine, and fails any URL whose path holds /fail.
To go live, add a provider and a funded account:

  {command} add_provider indexnow
  {command} create_account NAME --credits 1000
"""


@transaction.atomic
def set_up(url: str, command: str) -> str:
    """Create the first admin and a sandbox account, if there is no admin. Return what to print."""
    if Account.objects.filter(role=Role.ADMIN).exists():
        return ""
    password = secrets.token_urlsafe(15)
    admin = create_account(unused_name("admin"), role=Role.ADMIN, password=password)
    sandbox = create_account(
        unused_name("sandbox"), sandbox=True, api_access=True, credits=SANDBOX_CREDITS
    )
    key = issue_key(sandbox)
    return WELCOME.format(url=url, admin=admin.name, password=password, key=key, command=command)
