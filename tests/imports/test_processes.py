"""The command and the service, as processes."""

import requests

from accounts.access.keys import issue_key
from imports.models import Import
from submissions.models import Submission
from tests.imports.support import numbered, zipped
from tests.support.accounts import AccountFactory
from tests.support.service import crawlme
from tests.support.stores import wait_until


def test_submit_asks_previews_and_queues_with_no_service_running(audited, tmp_path):
    account = AccountFactory(name="acme", sandbox=True)
    file = tmp_path / "links.csv"
    file.write_text("From,To\nhttps://a.example/,https://b.example/\nhttps://c.example/,oops\n")
    submit = ("submit", file, "--account", "acme")

    asked = crawlme(*submit, check=False)
    assert (asked.returncode, "--column" in asked.stderr) == (1, True)
    assert "2. To: https://b.example/" in asked.stdout

    dry = crawlme(*submit, "--column", "to", "--dry-run").stdout
    assert "1 left out. It does not start with http" in dry
    assert "Cost: 1.00 credits." in dry
    assert not Import.objects.exists()

    done = crawlme(*submit, "--column", "1")
    assert "queued 2 URLs for 2.00 credits" in done.stdout
    assert "Queued 2 of 2 URLs" in done.stderr
    account.refresh_from_db()
    assert (account.balance, Submission.objects.count()) == (998_00, 2)


def test_a_chunked_upload_is_followed_to_its_refund(audited, serve):
    account = AccountFactory(sandbox=True, credits=2000)
    imports = f"{serve().url}/api/v2/imports"
    client = requests.Session()
    client.headers["Authorization"] = f"Bearer {issue_key(account)}"
    content = zipped({"Table.csv": f"URL\n{numbered(1200)}https://shop.example.com/fail\n"})

    job = client.post(imports, data=iter([content[:99], content[99:]])).json()["data"]

    def reaches(state):
        wait_until(lambda: Import.objects.get().state == state, 90, state)

    reaches("READY")
    assert client.post(f"{imports}/{job['id']}/confirm").json()["data"]["credit_cost"] == 1201
    reaches("FINISHED")
    account.refresh_from_db()
    assert account.balance == 800_00
