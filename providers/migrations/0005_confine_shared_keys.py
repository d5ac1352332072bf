"""A key that several of an agency's accounts hold showed each of them all of the agency's sites."""

import hashlib
import json
import re
from collections import defaultdict
from typing import Any

from cryptography.fernet import InvalidToken
from django.db import migrations

from core.encryption import check_marker, decrypt
from core.urls import trim, with_parents


def key_digest(credential: Any) -> str:
    """Empty for a key that cannot be read, which serves nobody."""
    kind = credential.provider.kind
    try:
        (identity,) = decrypt(credential.encrypted_config).values()
        if kind == "google":
            identity = json.loads(trim(identity))["client_email"].lower()
    except (InvalidToken, ValueError, KeyError):
        return ""
    return hashlib.sha256(f"{kind}\n{identity}".encode()).hexdigest()


def hosts_in_use(apps: Any, credential: Any) -> list[str]:
    """Those that it covers, and that its account has added or submitted."""
    wanted: set[str] = set()
    for model in ("providers.Site", "submissions.Usage"):
        rows = apps.get_model(model).objects.filter(account_id=credential.account_id)
        wanted.update(rows.order_by().values_list("host", flat=True).distinct())
    listed = set(credential.coverage.values_list("host", flat=True))
    domains = set(credential.coverage.filter(prefix="").values_list("host", flat=True))
    return sorted(h for h in wanted if h in listed or domains.intersection(with_parents(h)))


def confine(apps: Any, credential: Any) -> None:
    Loan = apps.get_model("providers.Loan")
    Loan.objects.bulk_create(
        Loan(credential=credential, account_id=credential.account_id, host=host)
        for host in hosts_in_use(apps, credential)
    )
    credential.confined = True
    credential.check_message = re.sub(
        r"covers \S+ verified sites?", "is limited to the sites listed", credential.check_message
    )
    credential.save(update_fields=["confined", "check_message"])


def confine_shared_keys(apps: Any, schema_editor: Any) -> None:
    # With the wrong secret no key could be read, and all would stay as open as they were.
    for check in apps.get_model("core.SecretCheck").objects.all():
        check_marker(check.encrypted_marker)
    stored = apps.get_model("providers.Credential").objects.select_related("account", "provider")
    by_key = defaultdict(list)
    for credential in stored.order_by("pk"):
        credential.key_digest = key_digest(credential)
        if credential.key_digest:
            credential.save(update_fields=["key_digest"])
            agency_id = credential.account.reseller_id or credential.account_id
            by_key[agency_id, credential.key_digest].append(credential)
    for (agency_id, _), holders in by_key.items():
        if len({credential.account_id for credential in holders}) > 1:
            for credential in holders:
                if credential.account_id != agency_id:
                    confine(apps, credential)


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0001_initial"),
        ("providers", "0004_loans"),
        ("submissions", "0001_initial"),
    ]

    operations = [migrations.RunPython(confine_shared_keys)]
