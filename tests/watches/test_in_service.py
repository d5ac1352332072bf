"""The main flows, with real workers."""

import pytest

from core.options import set_option
from submissions.models import Status, Submission
from tests.support.service import crawlme
from tests.support.sitemaps.documents import urlset
from tests.support.stand_in import Answer
from tests.support.stores import wait_until

PAGE = Answer(200, "<title>Shop</title>", {"Content-Type": "text/html"})


def rows_in(status):
    return set(Submission.objects.filter(status=status).values_list("url", flat=True))


def test_a_site_is_imported_with_a_page_check_and_then_watched(serve, api, site):
    site["/robots.txt"] = f"Sitemap: {site.at('/index.xml')}"
    site.indexes("/index.xml", "/posts.xml")
    site.lists("/posts.xml", "/a", "/missing")
    site["/a"], site["/missing"] = PAGE, Answer(404)
    set_option("rate_limit_per_minute", 10**6)
    serve()

    job = f"imports/{api.post('imports/sitemap', {'url': site.origin()}).json()['data']['id']}"
    watch = f"watches/{api.post('watches', {'url': site.origin()}).json()['data']['id']}"
    wait_until(lambda: api.data(job)["status"] == "READY", 60, "the preview")
    assert api.post(f"{job}/confirm", {"check_pages": True}).status_code == 200
    wait_until(lambda: api.data(job)["status"] == "FINISHED", 60, "the import")
    assert (rows_in(Status.FAILED), api.balance) == ({site.at("/missing")}, 999)

    wait_until(lambda: api.data(watch)["checked_at"], 60, "the baseline")
    site.lists("/posts.xml", "/a", "/missing", "/b")
    api.post(f"{watch}/check")
    wait_until(lambda: site.at("/b") in rows_in(Status.SUCCESS), 60, "the new URL")
    assert api.balance == 998


@pytest.mark.once
def test_the_command_takes_an_address(account, site):
    site["/s.xml"] = urlset("https://example.com/a")
    done = crawlme("submit", site.at("/s.xml"), "--account", account.name)
    assert "queued 1 URL" in done.stdout
    assert rows_in(Status.PENDING) == {"https://example.com/a"}


@pytest.mark.browser
def test_a_newcomer_imports_a_sitemap_and_watches_it(serve, browse, account, site):
    site.indexes("/sitemap.xml", "/posts.xml", "/pages.xml")
    site.lists("/posts.xml", "/a", "/b")
    tab = browse(serve(), account)
    tab.page.goto("/watches")
    tab.inspect("watches-empty")

    tab.follow("Imports")
    tab.follow("Import a sitemap")
    tab.fill("Address", site.origin())
    tab.inspect("import-sitemap")
    tab.press("Read and preview")
    tab.sees("/pages.xml could not be fetched")
    tab.press("Submit for 2 credits")

    tab.follow("Watch it for new pages")
    tab.fill("Spending cap", "1")
    tab.inspect("watch-form")
    tab.press("Start watching")
    tab.sees("Noted 2 existing URLs")
    site.lists("/posts.xml", "/a", "/b", "/c", "/d", "/e")
    tab.press("Check now")
    tab.sees("2 URLs are held back")
    tab.inspect("watch-holding")
    tab.follow("Watches")
    tab.inspect("watches-full")
    tab.follow("2")
    tab.sees(site.at("/e"))
    tab.inspect("watch-held")
    with tab.page.expect_download() as download:
        tab.follow("Export CSV")
    assert site.at("/d") in download.value.path().read_text()

    tab.follow("Change the cap")
    tab.fill("Spending cap", "3")
    tab.press("Save")
    wait_until(lambda: len(rows_in(Status.SUCCESS)) == 5, 60, "the held-back URLs")
