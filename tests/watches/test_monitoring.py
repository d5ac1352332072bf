from datetime import timedelta

import pytest

from accounts.free_allowance import fetches
from core.options import set_option
from sites.models import Page, PageEvent
from tests.support.accounts import AccountFactory, Api, error_of
from tests.support.pages import press, signed_in, text_of
from tests.support.stand_in import Answer
from tests.watches.support import Monitored
from watches import rounds
from watches.finding import site_pages
from watches.models import Incident, Round, Watch, WatchedUrl
from watches.purge import purge

NOINDEX = '<meta name="robots" content="noindex">'


def fill(shop, count):
    for number in range(count):
        shop.add(f"/products/{number}")


def test_the_first_look_finds_every_page_and_its_verdict_free_of_charge(shop, monitor, owner):
    shop.robots += "\nUser-agent: *\nDisallow: /cart"
    shop.add("/hat", "/men")
    shop.add("/unlisted", "/hat", listed=False)
    shop.add("/orphan", "")
    shop.add("/hidden", head=NOINDEX)
    shop.add("/sale", moved_to="/winter-sale")
    shop.add("/winter-sale", "", listed=False)
    shop.items["/men"].links += ["/cart", "/dead", "/a.png", "/?replytocom=1", "http://b.example/"]
    balance, site = owner.balance, monitor()

    assert site.causes == {
        "/hidden": "noindex",
        "/sale": "redirected",
        "/cart": "blocked",
        "/dead": "broken",
    }
    pages = site.pages
    assert len(pages) == 10
    assert [path for path, page in pages.items() if page.inlinks == 0] == ["/orphan"]
    assert (pages["/hat"].in_sitemap, pages["/unlisted"].in_sitemap) == (True, False)
    assert (site["monitoring"]["status"], site.last_round["new"]) == ("ACTIVE", 0)
    assert (owner.balance, owner.data("watches")["watches"]) == (balance, [])
    assert owner.data(site.path)["monitor"]

    shop.items["/men"].links.append("/orphan")
    site.check()
    assert site.pages["/orphan"].inlinks == 1


def test_a_round_in_which_nothing_changed_writes_no_history(shop, monitor, days):
    fill(shop, 20)
    site, events = monitor(), PageEvent.objects.count()
    shop.statuses.clear()
    days.run(1.1)
    assert (site.last_round["looked"], shop.statuses[304]) == (21, 23)
    assert (PageEvent.objects.count(), WatchedUrl.objects.count()) == (events, 0)


def test_links_are_counted_anew_each_month(shop, monitor, days, clock):
    fill(shop, 2)
    site = monitor()
    shop.items["/"].links.remove("/products/1")
    clock.shift(timedelta(31))
    days.work()
    assert {path: page.inlinks for path, page in site.pages.items()} == {
        "/": 2,
        "/products/0": 1,
        "/products/1": 0,
    }


def test_it_needs_proof_and_stops_when_that_lapses(shop, owner, days):
    key_file = shop.files.popitem()
    refused = owner.post("sites", {"url": shop.at(""), "monitor": True})
    assert (error_of(refused), owner.data("sites")["sites"]) == ((422, "SITE_NOT_PROVED"), [])
    shop.files["/typed-in-key.txt"] = Answer(200, "typed-in-key")
    typed = {"url": shop.at(""), "monitor": True, "indexnow_key": "typed-in-key"}
    assert error_of(owner.post("sites", typed)) == (422, "SITE_NOT_PROVED")

    shop.files.update([key_file])
    site = Monitored(owner, shop, days)
    shop.files.clear()
    owner.post(f"{site.path}/check")
    site.check()
    assert (site.problems, site.last_round["looked"]) == (["unproved"], 0)


def test_a_credential_is_proof_too(shop, google, monitor):
    shop.files.clear()
    assert list(monitor().pages) == ["/"]


def test_a_sandbox_account_tries_it_on_a_few_pages(shop, days, monkeypatch):
    monkeypatch.setattr(site_pages, "TRIAL_PAGES", 10)
    fill(shop, 30)
    api = Api(AccountFactory(sandbox=True))
    site = Monitored(api, shop, days, budget=10)
    assert len(site.pages) == 10
    assert "follows 10 pages" in site.last_round["warnings"][0]

    shop.files[f"/{api.account.indexnow_key}.txt"] = Answer(200, api.account.indexnow_key)
    api.post(f"{site.path}/check")
    assert (site.check(), len(site.pages)) == ([], 31)


def test_pages_take_turns_within_the_budget_and_the_allowance(shop, monitor, days, owner):
    fill(shop, 19)
    site = monitor()
    site.change("/monitoring", fetch_budget=8)
    began = max(page.fetched_at for page in site.pages.values())
    days.run(3.9)
    assert {round["looked"] for round in site["monitoring/rounds"]["rounds"][:3]} == {8}
    assert min(page.fetched_at for page in site.pages.values()) > began

    days.clock.move_to(fetches.renews_at())
    set_option("free_fetches_per_day", 10)
    site.change("/monitoring", fetch_budget=100)
    rounds.WATCHING.run_due()
    assert "free fetches" in site.last_round["warnings"][0]
    assert fetches.left(owner.account.pk) == 2


@pytest.mark.parametrize("robots_too", [True, False])
def test_an_outage_is_one_incident_and_breaks_no_page(shop, monitor, days, robots_too):
    fill(shop, 40)
    site, events = monitor(), PageEvent.objects.count()
    shop.is_down = robots_too
    for item in shop.items.values():
        item.status = 502
    days.run(1.5)
    assert (site.problems, site["monitoring"]["status"]) == (["down"], "FAILING")
    shop.is_down = False
    for item in shop.items.values():
        item.status = 200
    days.run(1)
    assert (site.problems, site.causes, PageEvent.objects.count()) == ([], {}, events)
    assert Incident.objects.count() == 1


def test_a_section_that_fails_is_broken_and_no_outage(shop, monitor):
    fill(shop, 40)
    for number in range(30):
        shop.items[f"/products/{number}"].status = 500
    site = monitor()
    assert (site.problems, list(site.causes.values())) == ([], ["broken"] * 30)


@pytest.mark.parametrize("kind", ["noindex", "blocked", "sitemap"])
def test_trouble_with_the_whole_site_is_noted_until_it_is_over(shop, monitor, owner, kind):
    fill(shop, 5)
    site, robots = monitor(), shop.robots
    if kind == "noindex":
        shop.head = NOINDEX
    elif kind == "blocked":
        shop.robots += "\nUser-agent: *\nDisallow: /"
    else:
        shop.files["/pages.xml"] = Answer(500)
    site.check()
    site.check()
    assert site.problems == [kind]
    (incident,) = Incident.objects.all()
    assert incident.message in text_of(signed_in(owner.account).get(f"/{site.path}"))
    assert all(page.in_sitemap for page in site.pages.values())

    shop.head, shop.robots = "", robots
    shop.files.pop("/pages.xml", None)
    site.check()
    assert (site.problems, site.causes) == ([], {})


def test_a_site_needs_no_sitemap_and_can_name_one(shop, monitor, indexnow):
    shop.robots, shop.files["/sitemap.xml"] = "", Answer(404)
    shop.add("/linked")
    shop.add("/only-listed", "")
    site = monitor(budget=10)
    assert (site["monitoring"]["status"], set(site.pages)) == ("ACTIVE", {"/", "/linked"})
    assert site.change("/monitoring", sitemap_url="/pages.xml")["sitemap_url"] == shop.at(
        "/pages.xml"
    )
    assert (site.check(), site.pages["/only-listed"].in_sitemap) == ([], True)


def test_a_first_look_in_many_slices_misses_nothing(shop, owner, days, monkeypatch):
    for number in range(60):
        shop.add(f"/{number}", f"/{number // 10}" if number >= 10 else "/", listed=False)
    shop.add("/orphan", "")
    monkeypatch.setattr("watches.finding.visits.STORED_AT_ONCE", 20)
    monkeypatch.setattr(rounds.WATCHING, "slice_seconds", 0)
    site = Monitored(owner, shop, days)
    assert (len(site.pages), site.causes, Round.objects.count()) == (62, {}, 1)
    assert [path for path, page in site.pages.items() if not page.inlinks] == ["/orphan"]


def test_it_is_turned_on_and_off_on_the_page_and_ends_with_its_site(shop, owner, days):
    path = f"sites/{owner.post('sites', {'url': shop.at('')}).json()['data']['id']}"
    assert owner.data(f"{path}/monitoring")["status"] == "OFF"
    assert error_of(owner.post(f"{path}/monitoring/check")) == (409, "NOT_MONITORED")
    user = signed_in(owner.account)
    press(user, user.get(f"/{path}"), "Monitor this site")
    days.work()
    press(user, user.get(f"/{path}/monitoring"), "Save", interval_minutes=10080)
    press(user, user.get(f"/{path}/monitoring"), "Turn off")
    days.run(8)
    assert (Round.objects.count(), owner.data(path)["monitor"]) == (1, False)
    assert owner.data(f"{path}/monitoring")["interval_minutes"] == 10080

    owner.delete(path)
    purge()
    assert (Watch.objects.count(), Page.objects.get().look_at) == (0, None)
