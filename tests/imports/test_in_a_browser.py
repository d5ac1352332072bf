import pytest

from tests.imports.support import numbered
from tests.support.accounts import AccountFactory

pytestmark = pytest.mark.browser


def test_an_export_is_uploaded_spread_over_a_week_and_cancelled(audited, serve, browse, tmp_path):
    account = AccountFactory(name="acme", sandbox=True, credits=5000)
    rows = [f"https://blog.example/post,{url}" for url in numbered(2100).split()]
    file = tmp_path / "backlinks.csv"
    file.write_text(
        "\n".join(["Referring page URL,Target URL", *rows, rows[0], "x,www.example.com"])
    )
    tab = browse(serve(), account)

    tab.page.goto("/imports")
    tab.inspect("imports-empty")
    tab.follow("Upload a file")
    tab.page.get_by_label("File").set_input_files(file)
    tab.press("Upload and preview")
    tab.sees("Which URLs do you want to submit?")
    tab.inspect("import-columns")
    tab.page.get_by_label("Target URL").check()
    tab.press("Preview these")
    tab.sees("It repeats an earlier entry.")
    tab.inspect("import-preview")
    tab.fill("Days to spread it over", "7")
    tab.press("Submit for 2,100 credits")
    tab.page.get_by_role("progressbar", name="300 of 2,100 finished").wait_for()
    tab.inspect("import-running")
    tab.press("Cancel the rest")
    tab.page.get_by_role("progressbar", name="2,100 of 2,100 finished").wait_for()

    account.refresh_from_db()
    assert account.balance == 4700_00
