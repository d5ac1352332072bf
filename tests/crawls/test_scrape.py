"""POST /v1/scrape."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from accounts import ledger
from accounts.free_allowance import fetches
from core.jobs import web
from core.options import set_option
from crawls import scraping
from tests.crawls.client import problem
from tests.crawls.site import HTML, Stall, page, redirect
from tests.fetching.rendering.sites import TEXT, shell
from tests.support.accounts import AccountFactory, Api
from tests.support.pages import signed_in
from tests.support.stand_in import Answer

TEA = (
    "<title>Tea</title><link rel=canonical href=/tea><nav><a href=/>Menu</a></nav>"
    "<main><h1>Tea</h1><p>Grüße &lt;b&gt;</p></main>"
)


def scrape(api, url, **body):
    return api.post("/v1/scrape", json.dumps({"url": url, **body}))


def test_it_answers_with_the_page_and_its_details(api, site):
    site.pages = {"/old": redirect("/tea"), "/tea": Answer(200, TEA, HTML)}

    answer = scrape(api, site.at("/old"), main_content=True).json()

    assert answer.pop("content").startswith("# Tea\n\nGrüße")
    assert answer == {
        "url": site.at("/old"),
        "content_status": "fetched",
        "cost": 1,
        "http_status": 200,
        "final_url": site.at("/tea"),
        "content_type": "text/html",
        "title": "Tea",
        "canonical": site.at("/tea"),
        "noindex": False,
        "rendered": False,
        "problem": None,
        "replayed": False,
    }
    assert scrape(api, site.at("/tea"), output_format="html").json()["content"] == TEA
    assert api.balance == 998


@pytest.mark.parametrize(
    ("path", "cost", "cause"),
    [
        ("/gone", 1, "HTTP 404"),
        ("/paper", 1, "no web page"),
        ("/error", 0, "HTTP 500"),
        ("/private", 0, "robots.txt forbids it"),
        ("/away", 0, "another site"),
    ],
)
def test_a_page_without_content_is_billed_as_in_a_crawl(api, site, path, cost, cause):
    site.pages = {
        "/robots.txt": Answer(200, "User-agent: *\nDisallow: /private"),
        "/paper": Answer(200, "%PDF", {"Content-Type": "application/pdf"}),
        "/error": Answer(500),
        "/away": redirect(site.at("/", "other.test")),
    }
    free = fetches.left(api.account.pk)

    answer = scrape(api, site.at(path)).json()

    assert (answer["content_status"], answer["content"], answer["cost"]) == ("failed", None, cost)
    assert cause in answer["problem"]
    assert (api.balance, fetches.left(api.account.pk)) == (1000 - cost, free - (not cost))


def test_what_is_refused_is_neither_fetched_nor_charged(api, site):
    by_address = site.at("/", "127.0.0.1")

    assert problem(scrape(api, by_address)) == (422, "invalid_start_url")
    assert problem(scrape(api, site.at(), depth=1)) == (400, "unknown_parameter")
    assert problem(scrape(api, site.at(), render="yes")) == (422, "invalid_parameter")
    set_option("crawl_page_price", "1000.01")
    assert problem(scrape(api, site.at())) == (402, "payment_required")
    assert (site.calls, api.balance) == ([], 1000)


def test_a_page_is_not_handed_over_if_the_credits_went_meanwhile(api, site):
    site.pages["/"] = stall = Stall(page())
    free = fetches.left(api.account.pk)
    with ThreadPoolExecutor(1) as thread:
        answer = thread.submit(scrape, api, site.at())
        assert stall.reached.wait(60)
        ledger.adjust(api.account, -100_000)
        stall.release.set()

        assert problem(answer.result()) == (402, "payment_required")
    assert fetches.left(api.account.pk) == free - 1


def test_play_credits_do_not_pay_for_a_real_fetch(audited, site):
    sandbox, site.pages["/"] = Api(AccountFactory(sandbox=True)), page()
    set_option("starter_fetches_per_day", 1)

    assert scrape(sandbox, site.at()).json()["cost"] == 1
    assert problem(scrape(sandbox, site.at())) == (429, "free_fetches_used_up")


def test_a_refusal_names_the_credits_that_a_crawl_has_set_aside(api, crawler, site):
    set_option("crawl_page_price", "1000")
    crawler.start()

    assert "have set aside 1,000" in scrape(api, site.at()).json()["detail"]


def test_a_site_that_asked_for_a_pause_is_left_alone(api, site):
    site.pages["/"] = Answer(429, headers={"Retry-After": "600"})
    scrape(api, site.at())

    response = scrape(api, site.at())

    assert problem(response) == (429, "rate_limited")
    assert 500 < int(response["Retry-After"]) <= 600
    assert (site.requested, api.balance) == (["/"], 1000)


def test_a_page_that_hangs_ends_at_the_deadline(api, site, monkeypatch):
    monkeypatch.setattr(scraping, "SECONDS", 0.3)
    site.pages["/"] = stall = Stall(page())

    answer = scrape(api, site.at()).json()
    stall.release.set()

    assert (answer["cost"], answer["problem"]) == (0, "it did not load within 0.3 seconds")


def test_a_tenants_slow_pages_leave_threads_for_others(api, site, monkeypatch):
    monkeypatch.setattr(web._running, "share", 1)
    monkeypatch.setattr(web, "PATIENCE_SECONDS", 0)
    site.pages = {"/slow": (stall := Stall(page())), "/": page()}
    with ThreadPoolExecutor(1) as thread:
        slow = thread.submit(scrape, api, site.at("/slow"))
        assert stall.reached.wait(60)
        own, others = scrape(api, site.at()), scrape(Api(AccountFactory()), site.at())
        stall.release.set()

    assert problem(own) == (429, "rate_limited")
    assert (others.status_code, slow.result().status_code) == (200, 200)


@pytest.mark.browser
def test_a_shell_is_rendered_at_its_price_while_a_browser_is_free(api, site, monkeypatch):
    set_option("rendered_page_price", "600")
    site.pages["/"] = shell()
    with monkeypatch.context() as busy:
        busy.setattr(scraping._browsers, "share", 0)
        busy.setattr(scraping, "BROWSER_PATIENCE_SECONDS", 0.1)
        assert problem(scrape(api, site.at())) == (429, "rate_limited")

    assert problem(scrape(api, site.at(), max_cost=599)) == (409, "cost_changed")
    answer = scrape(api, site.at(), max_cost=600).json()

    assert (answer["rendered"], answer["cost"], TEXT in answer["content"]) == (True, 600, True)
    assert problem(scrape(api, site.at())) == (402, "payment_required")
    assert (api.balance, scraping._browsers.total) == (400, 0)


def test_the_dashboard_shows_a_strangers_page_as_text(api, site):
    site.pages["/"] = Answer(200, TEA, HTML)
    form = {"url": site.at(), "output_format": "html", "render": "auto", "main_content": "on"}

    shown = signed_in(api.account).post("/crawls/page", form).content.decode()

    assert "&lt;h1&gt;Tea&lt;/h1&gt;" in shown
    assert "Menu&lt;" not in shown
    assert api.balance == 999


def test_reloading_the_dashboards_form_pays_once(api, site):
    site.pages["/"] = Answer(200, TEA, HTML)
    browser = signed_in(api.account)

    def form_on(page):
        token = re.search(r'name="token" value="(\w+)"', page.content.decode())[1]
        return {"url": site.at(), "output_format": "html", "render": "never", "token": token}

    form = form_on(browser.get("/crawls/page"))
    browser.post("/crawls/page", form)
    reloaded = browser.post("/crawls/page", form)
    assert (api.balance, b"and not again" in reloaded.content) == (999, True)

    browser.post("/crawls/page", form_on(reloaded))
    assert api.balance == 998
