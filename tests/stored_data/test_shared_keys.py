"""The released data, with one key in several of an agency's accounts, restored elsewhere."""

import gzip
import json
from pathlib import Path

from core.encryption import cipher
from tests.support.service import crawlme

RELEASED = Path(__file__).parent / "0.1.0.gz"
CAFE, ELM, ASH, INDEPENDENT = 3, 4, 5, 6  # The café has submitted to shop.example.com.
HOSTS = ["shop.example.com", "elm.example.com", "other.example.com", "uncovered.example"]
OBSERVE = f"""
import json
from providers.connections.lending.copies import digest_of
from tests.support.accounts import Api
from tests.support.pages import signed_in, text_of

seen = {{}}
for customer in Account.objects.filter(role="customer"):
    api = Api(customer)
    api.post("sites", {{"url": "other.example.com"}})
    asked = api.post("index-checks", {{"urls": [f"https://{{host}}/" for host in {HOSTS}]}})
    [credential] = api.data("credentials")["credentials"]
    seen[customer.pk] = [asked.json()["data"]["queued"], [s["site"] for s in credential["sites"]]]
agency = Account.objects.get(name="agency")
seen["overlaps"] = Api(agency).data("loans", overlaps="true")["loans"]
seen["overview"] = text_of(signed_in(agency).get("/overview", HTTP_HOST="localhost"))
seen["digests_hold"] = all(digest_of(c) == c.key_digest for c in Credential.objects.all())
print(json.dumps(seen))
"""


def with_shared_key(backup):
    lines = [json.loads(line) for line in gzip.decompress(RELEASED.read_bytes()).splitlines()]
    secret = cipher(*lines[0]["secrets"])

    def table(name):
        """Its rows, the first of them by column, and a way to add one like it."""
        [at] = (n for n, line in enumerate(lines) if "table" in line and line["table"] == name)
        rows = lines[at + 1]
        like = dict(zip(lines[at]["columns"], rows[-1], strict=True))

        def add(**values):
            lines[-1]["last_ids"][name] += 1
            rows.append(list((like | {"id": lines[-1]["last_ids"][name]} | values).values()))
            return rows[-1][0]

        return rows, like, add

    _, _, add_account = table("accounts_account")
    _, stored, add_credential = table("providers_credential")
    _, _, add_coverage = table("providers_coverage")
    site_rows, _, add_site = table("providers_site")
    key_file = json.loads(json.loads(secret.decrypt(stored["encrypted_config"]))["service_account"])
    domain = {"site": "sc-domain:example.com", "host": "example.com", "prefix": ""}
    add_coverage(**domain)
    for account, reseller, changes in [
        (
            ELM,
            2,
            {"private_key_id": "a second file", "client_email": key_file["client_email"].upper()},
        ),
        (ASH, 2, {"client_email": "ash@its-own.iam.gserviceaccount.com"}),
        (INDEPENDENT, None, {}),
    ]:
        add_account(name=f"account-{account}", reseller_id=reseller, balance=0)
        config = json.dumps({"service_account": json.dumps(key_file | changes)})
        encrypted = secret.encrypt(config.encode()).decode()
        credential = add_credential(account_id=account, encrypted_config=encrypted)
        add_coverage(**domain, owner=account, credential_id=credential)
    site_rows.clear()
    for host in ("shop.example.com", "elm.example.com", "uncovered.example"):
        add_site(account_id=ELM, host=host, origin=f"https://{host}")
    backup.write_bytes(gzip.compress("".join(f"{json.dumps(line)}\n" for line in lines).encode()))
    return backup


def test_the_upgrade_confines_each_copy_to_the_hosts_that_its_account_used(new_stores, tmp_path):
    crawlme("restore", with_shared_key(tmp_path / "backup.gz"), stores=new_stores)
    seen = json.loads(crawlme("shell", "-v0", "-c", OBSERVE, stores=new_stores).stdout)

    shop, elm, other, _ = (f"https://{host}/" for host in HOSTS)
    assert seen[str(CAFE)] == [[shop], ["http://shop.example.com:45715/", shop]]
    assert seen[str(ELM)] == [[shop, elm], [elm, shop]]
    assert seen[str(ASH)] == seen[str(INDEPENDENT)] == [[shop, elm, other], ["example.com"]]
    overlaps = {(loan["host"], loan["customer_id"]) for loan in seen["overlaps"]}
    assert overlaps == {(HOSTS[0], CAFE), (HOSTS[0], ELM)}
    assert "1 site is open to more than one of your customers" in seen["overview"]
    assert seen["digests_hold"]
