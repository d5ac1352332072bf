import pytest

from accounts import alerts
from core.options import set_option
from crawls.models import Crawl
from crawls.tasks import CRAWLING
from fetching.html import shells
from fetching.html.document import Html
from fetching.links import Resolver
from fetching.rendering import program
from tests.crawls.client import problem
from tests.crawls.site import page
from tests.fetching.rendering.sites import TEXT, article, shell
from tests.support.accounts import AccountFactory
from tests.support.pages import signed_in
from tests.support.sitemaps.documents import urlset
from tests.support.stand_in import Answer

pytestmark = pytest.mark.usefixtures("no_browser")
MENU = '<a href="/a">A</a><a href="/b">B</a><a href="/c">C</a>'
APP = '<script src="/app.js"></script>'
FULL = f"{MENU}<p>{TEXT * 4}</p>"


@pytest.mark.once
@pytest.mark.parametrize(
    ("body", "sign"),
    [
        (f'<div id="root"></div>{APP}', "shell"),
        (f"<noscript>{TEXT * 4}</noscript><app-root>Loading…</app-root>{APP}", "shell"),
        (f"{MENU}<main></main>{APP}", "shell"),
        (f'<div id="unusual"></div><script>var text = "{TEXT}"</script>', "shell"),
        (f'{FULL}<div id="app"></div>{APP}', "empty_mount_point"),
        (f"<p>{TEXT}</p>{APP}", "few_links"),
        (f"<img src=a.png>{APP}", "few_links"),
        (f"{FULL}<script>$('head').append('<link rel=canonical>')</script>", "scripted_tags"),
        (f'<div id="root">{FULL}</div>{APP}', ""),
        (f'{FULL}<script>window.state = {{"canonical": "/a"}}</script>', ""),
        ('<div id="root"></div><script type="application/ld+json">{}</script>', ""),
        ("", ""),
    ],
)
def test_signs_that_a_page_needs_its_scripts(body, sign):
    html = Html(f"<body>{body}".encode(), "https://example.com/")

    assert shells.sign_of(html.document, len(html.links(Resolver()))) == sign


def test_a_shell_is_reported_and_not_billed(crawler, site):
    site.pages = {"/": shell("show('/a')")}

    crawl = crawler.run()

    assert (crawl.ending, crawl.pages, crawler.spent) == (("failed", "no_items_found"), (1, 1), 0)
    assert crawl["error"]["detail"] == (
        "No link was found on the start page: it is empty without JavaScript, and was not"
        " rendered, because this service has no browser."
    )


def test_shells_from_a_sitemap_are_listed_free_and_can_be_submitted(crawler, site):
    site.pages = {"/": shell(), "/a": shell(), "/b": article("1")}
    site.pages["/sitemap.xml"] = Answer(200, urlset(site.at("/a"), site.at("/b")))

    crawl = crawler.run(discovery=["links", "sitemap"], output_format="html")

    assert [row["content_status"] for row in crawl.rows.values()] == ["failed", "fetched"]
    assert (crawl.ending, crawl.pages, crawler.spent) == (("completed", None), (3, 2), 1)
    assert crawler.act(crawl.id, "submit", dry_run=True).json()["urls"] == 3


def test_a_browser_that_does_not_start_raises_an_alert(crawler, site, monkeypatch, tmp_path):
    (broken := tmp_path / "broken").write_text("#!/bin/sh\necho No usable sandbox >&2")
    broken.chmod(0o755)
    monkeypatch.setattr(program, "NAMES", (str(broken),))
    site.pages = {"/": page("/a", "/b"), "/a": shell(), "/b": shell()}

    crawl = crawler.run()

    assert "browser does not start" in crawl.rows["/b"]["problem"]
    assert "No usable sandbox" in alerts.open_alerts().get().message
    assert crawler.spent == 1


def test_the_admins_home_says_how_to_add_one(audited, monkeypatch):
    admin = signed_in(AccountFactory(role="admin"))
    assert program.INSTALL_COMMAND in admin.get("/admin/").text

    monkeypatch.setattr(program, "NAMES", ("sh",))
    assert program.INSTALL_COMMAND not in admin.get("/admin/").text


def test_the_dashboard_takes_render_and_marks_a_shell(account, site):
    set_option("rendered_page_price", 3)
    site.pages = {"/": page("/a"), "/a": shell()}
    user = signed_in(account)
    assert "or 3 if a browser renders it" in user.get("/crawls/new").text
    form = {"url": site.at("/"), "max_pages": 5, "max_items": 5}

    for render in ("never", "auto"):
        started = user.post("/crawls/new", form | {"render": render})
        CRAWLING.run_due()
        assert ("Not rendered" in user.get(started["Location"]).text) == (render == "auto")


def test_never_takes_a_shell_as_it_is_sent_and_says_so(crawler, site):
    site.pages = {"/": page("/a"), "/a": shell()}

    crawl = crawler.run(render="never")

    assert (crawl.pages, crawler.spent, crawl.rows["/a"]["rendered"]) == ((2, 0), 2, False)
    assert "this crawl does not run" in crawl.rows["/a"]["problem"]


def test_render_is_echoed_only_away_from_its_default(crawler):
    assert "render" not in crawler.post().json()
    assert crawler.post(render="always").json()["render"] == "always"


@pytest.mark.parametrize("value", ["", "Auto", True, ["auto"], {}])
def test_another_value_is_refused(crawler, value):
    assert problem(crawler.post(render=value)) == (422, "invalid_parameter")
    assert not Crawl.objects.exists()


def test_an_idempotency_key_covers_render(crawler):
    crawl_id = crawler.start(key="k")

    assert crawler.start(key="k", render="auto") == crawl_id
    assert problem(crawler.post(key="k", render="never")) == (422, "idempotency_key_reused")


def test_always_is_refused_without_the_credits_for_one_rendered_page(crawler):
    set_option("rendered_page_price", 1001)

    assert problem(crawler.post(render="always")) == (402, "payment_required")
    assert crawler.post().status_code == 202
