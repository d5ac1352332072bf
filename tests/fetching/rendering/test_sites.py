"""What a crawl finds on sites that use JavaScript, and what that costs."""

import threading
import time

import pytest

from core.options import set_option
from crawls.tasks import CRAWLING
from fetching import pages
from fetching.rendering import browser, renderer, tab
from tests.crawls.site import HTML, Stall, page, redirect
from tests.fetching.rendering import sites
from tests.fetching.rendering.sites import TEXT, article, script, shell, shells
from tests.support.stand_in import Answer

pytestmark = pytest.mark.browser
ADD_TAG = "document.head.append(Object.assign(document.createElement('{}'), {}))"
CANONICAL = ADD_TAG.format("link", "{rel: 'canonical', href: '/first'}")
NOINDEX = ADD_TAG.format("meta", "{name: 'robots', content: 'noindex'}")


@pytest.mark.parametrize(
    "app", [(sites.REACT, sites.REACT_APP), (sites.VUE, sites.VUE_APP)], ids=["react", "vue"]
)
def test_an_app_is_crawled_whole_with_no_parameter(crawler, site, each_browser, app):
    site.pages = sites.shop(*app, size=10)

    crawl = crawler.run(output_format="markdown")

    assert (crawl.ending, crawl.pages, crawler.spent) == (("completed", None), (10, 0), 10)
    assert (crawl["render"], crawl["pages_rendered"]) == ("auto", 10)
    found = {path: (row["title"], row["rendered"]) for path, row in crawl.rows.items()}
    assert found == {f"/item/{n}": (f"Item {n}", True) for n in range(1, 10)}
    assert all(TEXT in line["content"] for line in crawler.download(crawl.id))
    assert sorted(site.requested) == sorted(site.pages)  # Each once, and no image.
    assert {call.headers["User-Agent"] for call in site.calls} == {"CrawlMe/1.0"}


def test_tags_that_a_script_sets_keep_a_page_from_being_submitted(crawler, site):
    menu = ("/first", "/copy", "/private")
    site.pages = {
        "/": page(*menu),
        "/first": page(),
        "/copy": article(CANONICAL, *menu),
        "/private": article(NOINDEX, *menu),
    }

    crawl = crawler.run()

    assert crawl.rows["/copy"]["canonical"] == site.at("/first")
    assert [row["noindex"] for row in crawl.rows.values()] == [False, False, True]
    assert [row["rendered"] for row in crawl.rows.values()] == [False, True, True]
    left_out = crawler.act(crawl.id, "submit", dry_run=True).json()["left_out"]
    assert (left_out["noindex"], left_out["canonical_elsewhere"]) == (1, 1)


def late(answer):
    return lambda call: time.sleep(0.3) or answer


LATE_LINKS = {
    "chained": """
        show();
        const {next} = await (await fetch("/first.json")).json();
        const answer = await fetch(next, {method: "POST", body: "é"});
        show(await answer.text());""",
    "imported": "show(); show((await import('/lazy.js')).default)",
    "timer": "show(); await sleep(700); show('/found')",
    "long timer": "await sleep(1800); show('/found')",
    "worker": "new Worker('/worker.js').onmessage = event => show(event.data)",
    "component": "root.attachShadow({mode: 'closed'}).innerHTML = '<a href=/found>x</a>'",
    "other origin": """
        const api = location.origin.replace("shop", "api") + "/api";
        show(await (await fetch(api, {headers: {"X-Token": "1"}})).text())""",
    "redirected data": "show(await (await fetch('/old.txt')).text())",
    "cookie": "await fetch('/session'); show(await (await fetch('/mine')).text())",
    "scrolled to": """
        show(); root.style.marginTop = "5000px";
        new IntersectionObserver(([seen]) => seen.isIntersecting && show('/found'))
            .observe(root)""",
    "animation frames": """
        show(); for (let n = 0; n < 8; n++) await new Promise(requestAnimationFrame);
        show('/found')""",
    "idle": "show(); requestIdleCallback(() => show('/found'))",
    "half a character": "show('/found'); document.title = '\\ud800'",
}


@pytest.mark.parametrize("way", LATE_LINKS)
def test_links_that_come_late_are_found(crawler, site, way):
    anyone = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*"}
    site.pages = {
        "/": shell(LATE_LINKS[way]),
        "/first.json": late(Answer(200, {"next": "/second?" + "q" * 3000})),
        "/second": lambda call: late(Answer(200, "/found" * (call.body == "é".encode())))(call),
        "/lazy.js": late(script("export default '/found'")),
        "/worker.js": script("fetch('/api').then(r => r.text()).then(postMessage)"),
        "/api": Answer(200, "/found", anyone),
        "/old.txt": redirect("/api"),
        "/session": Answer(200, "", {"Set-Cookie": "id=7"}),
        "/mine": lambda call: Answer(200, "/found" * (call.headers["Cookie"] == "id=7")),
    }

    assert crawler.run(depth=1).paths == ["/found"]


def test_a_page_that_never_rests_is_read_at_the_deadline(crawler, site, monkeypatch):
    monkeypatch.setattr(tab, "PAGE_SECONDS", 1.5)
    stall = Stall(Answer())
    source = "show('/found'); fetch('/poll'); setInterval(() => root.append('.'), 5)"
    site.pages = {"/": shell(source), "/poll": stall}

    crawl = crawler.run(depth=1)

    stall.release.set()
    assert (crawl.paths, crawler.spent) == (["/found"], 1)


def test_a_scripts_redirect_is_one_like_any_other(crawler, site):
    site.pages = {
        "/": page("/old", "/away", "/loop"),
        "/old": shell("location.replace('/new')"),
        "/new": shell("document.title = 'New'; show()"),
        "/away": shell(f"location = '{site.at('/elsewhere', 'other.example.com')}'"),
        "/loop": shell("location = '/loop?' + Math.random()"),
    }

    rows = crawler.run().rows

    assert (rows["/old"]["final_url"], rows["/old"]["title"]) == (site.at("/new"), "New")
    assert "redirects to another site" in rows["/away"]["problem"]
    assert "redirects in a loop" in rows["/loop"]["problem"]
    assert ("/elsewhere" in site.requested, crawler.spent) == (False, 2)


def test_auto_learns_that_a_site_does_not_need_it_and_bills_it_as_plain(crawler, site):
    set_option("rendered_page_price", 5)
    set_option("crawl_host_concurrency", 1)
    site.pages = {f"/{n}": article("fetch('/visit')", f"/{n + 1}") for n in range(10)}

    crawl = crawler.run("/0", max_pages=10)

    assert site.requested.count("/visit") == pages.TRIALS
    assert (crawl["pages_rendered"], crawler.spent) == (0, 10)


def test_what_auto_has_learnt_serves_the_accounts_next_crawl(crawler, site, monkeypatch):
    set_option("crawl_host_concurrency", 1)
    site.pages = {"/": page(*"abcd"), **{f"/{name}": article("") for name in "abcd"}}
    crawler.run()
    monkeypatch.setattr(browser.Browser, "start", None)

    assert crawler.run().pages == (5, 0)


def test_auto_sees_the_tags_that_a_script_file_sets(crawler, site):
    menu = ("/", "/a", "/private")
    whole = page(*menu, head="<script src=/menu.js></script><script src=/seo.js></script>")
    site.pages = dict.fromkeys(menu, whole)
    site.pages["/menu.js"] = script("document.querySelector('a')")
    site.pages["/seo.js"] = script(f"if (location.pathname == '/private') {NOINDEX}")

    crawl = crawler.run()

    assert [(row["noindex"], row["rendered"]) for row in crawl["results"]] == [
        (False, False),
        (True, True),
    ]


def test_a_harmless_script_file_is_read_once_and_starts_no_browser(crawler, site, monkeypatch):
    monkeypatch.setattr(browser.Browser, "start", None)
    menu = ("/", "/a", "/b")
    site.pages = dict.fromkeys(menu, page(*menu, head="<script src=/menu.js></script>"))
    site.pages["/menu.js"] = script("document.querySelector('a')")

    assert [crawler.run().pages, crawler.run().pages] == [(3, 0), (3, 0)]
    assert site.requested.count("/menu.js") == 1


def test_auto_starts_no_browser_for_a_plain_site(crawler, site, monkeypatch):
    monkeypatch.delattr(browser.Browser, "start")
    menu = ("/", "/a", "/b")
    site.pages = dict.fromkeys(menu, article("window.dataLayer = []", *menu))

    assert crawler.run().pages == (3, 0)


def test_always_renders_a_page_that_gives_no_sign(crawler, site):
    whole = article("", "/a", "/b", "/c").body + "<script src=/tags.js></script>"
    site.pages = {
        "/": page("/a"),
        "/a": Answer(200, whole, HTML),
        "/tags.js": script(NOINDEX.replace("noindex", "no' + 'index")),
    }

    auto, always = (crawler.run(render=render, max_pages=2) for render in ("auto", "always"))

    assert (auto.rows["/a"]["noindex"], always.rows["/a"]["noindex"]) == (False, True)
    assert (auto["pages_rendered"], always["pages_rendered"]) == (0, 2)


@pytest.mark.parametrize(
    ("plain", "rendered", "cost"),
    [(2, "", 14), (1, 2.5, 2 + 12.5), (2, 0.5, 4 + 2.5), (0, 3, 15), (1, 0, 2)],
)
def test_each_page_costs_its_own_price(crawler, site, plain, rendered, cost):
    set_option("crawl_page_price", plain)
    set_option("rendered_page_price", rendered)
    site.pages = shells(7) | {"/1": page(), "/2": Answer(404)}

    crawl = crawler.run()

    assert (crawl["pages_billed"], crawl["pages_rendered"]) == (7, 5)
    assert crawl["cost"] == crawler.spent == cost


@pytest.mark.parametrize(("price", "ending"), [(80, None), (81, "insufficient_credits")])
def test_a_balance_that_just_covers_a_crawl_is_enough(crawler, site, price, ending):
    set_option("crawl_page_price", 40)
    set_option("rendered_page_price", price)
    site.pages = shells(13) | {"/12": page()}

    crawl = crawler.run()

    rendered = crawl["pages_rendered"]
    assert crawl.ending[1] == ending
    assert crawler.spent == price * rendered + 40 * (crawl["pages_billed"] - rendered) > 600


def test_a_shell_whose_script_robots_txt_forbids_is_reported_and_free(crawler, site):
    site.pages = sites.shop(sites.VUE, sites.VUE_APP, 3)
    site.pages["/robots.txt"] = Answer(200, "User-agent: *\nDisallow: /app.js")

    crawl = crawler.run()

    assert "app.js could not be fetched: robots.txt forbids it" in crawl["error"]["detail"]
    assert (site.requested, crawler.spent) == (["/"], 0)


def test_a_pages_requests_keep_to_the_hosts_limit(crawler, site):
    set_option("crawl_host_concurrency", 2)
    source = "await Promise.all([1, 2, 3, 4].map(n => fetch('/data?' + n))); show('/a', '/b')"
    site.pages = dict.fromkeys(("/", "/a", "/b"), shell(source))
    full = threading.Event()

    def data(call):
        if site.open_now > 1:
            full.set()
        full.wait(10)
        time.sleep(0.05)  # For a third to come, if it could.
        return Answer()

    site.pages["/data"] = data

    assert (crawler.run().pages, len(site.requested), site.most_open) == ((3, 0), 15, 2)


def test_crawl_delay_holds_for_them_and_does_not_count_against_the_page(crawler, site, monkeypatch):
    monkeypatch.setattr(tab, "PAGE_SECONDS", 3)
    times = []
    site.pages = {
        "/robots.txt": Answer(200, "User-agent: *\nCrawl-delay: 2"),
        "/": shell("for (const n of [1, 2, 3]) await fetch('/data?' + n); show('/found')"),
        "/data": lambda call: times.append(time.time()) or Answer(),
    }

    assert crawler.run(depth=1).paths == ["/found"]
    assert times[2] - times[0] > 3


def test_data_that_is_refused_as_too_many_is_asked_for_again(crawler, site):
    answers = [Answer(200, "/found"), Answer(429)]
    site.pages = {
        "/": shell("show(await (await fetch('/data')).text())"),
        "/data": lambda call: answers.pop(),
    }

    assert crawler.run(depth=1).paths == ["/found"]


def test_a_page_that_is_open_at_a_stop_is_finished_and_billed(crawler, site):
    def stop(call):
        crawler.act(crawl_id, "stop")
        time.sleep(0.6)
        return Answer()

    source = "await fetch('/stop'); show(await (await fetch('/data')).text())"
    site.pages = {"/": shell(source), "/stop": stop, "/data": Answer(200, "/found")}
    crawl_id = crawler.start()
    CRAWLING.run_due()

    crawl = crawler.read(crawl_id)
    assert (crawl.ending, crawl.paths, crawler.spent) == (("stopped", "user"), ["/found"], 1)


def test_tabs_are_replaced_as_they_age(crawler, site, monkeypatch):
    monkeypatch.setattr(renderer, "TABS", 1)
    monkeypatch.setattr(renderer, "PAGES_FOR_A_TAB", 2)
    count = "document.title = sessionStorage.pages = +(sessionStorage.pages ?? 0) + 1"
    site.pages = {f"/{n}": shell(f"{count}; show('/{n + 1}')") for n in range(4)}

    rows = crawler.run("/0", max_pages=4).rows

    assert [rows[path]["title"] for path in ("/1", "/2", "/3")] == ["2", "1", "2"]
