from providers.connections import credentials
from providers.connections.setup import add_provider
from tests.support.accounts import AccountFactory, Api
from tests.support.providers.bing import BingWebmaster
from tests.watches.support import Watched


def test_a_url_that_cannot_reach_the_engines_waits_alone(audited, site):
    api = Api(AccountFactory())
    with BingWebmaster(site.at("/blog/")) as bing:
        add_provider("bing", {"endpoint": bing.url})
        credential = credentials.connect(api.account, "bing", bing.api_key)
        site.lists("/s.xml", "/about", "/blog/1", "/blog/2")
        watched = Watched(api, site, submit_existing=True, engines=["bing"])

        assert watched.check() == ["/blog/1", "/blog/2"]
        assert list(watched.held) == ["/about"]
        assert f"Bing cannot be told of {site.at('/about')}" in watched["held_reason"]

        bing.sites.append(site.at("/"))
        credentials.retest(credential)
        assert watched.check() == ["/about"]
