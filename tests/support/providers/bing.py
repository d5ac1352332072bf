import re
from collections import Counter

from tests.support.providers.base import ProviderStandIn
from tests.support.stand_in import Answer


def error(code, message="ERROR!!!"):
    return Answer(400, {"ErrorCode": code, "Message": message})


def bare(url):
    return url.partition("://")[2].removeprefix("www.")


class BingWebmaster(ProviderStandIn):
    """`sites` are the verified ones, such as `https://shop.example.com/`.

    A site stands for its other scheme and its `www` twin while `joins_twins` is set. A call is
    refused whole if it holds a URL in `refused`, or a bar or bracket.
    """

    kind = "bing"

    def __init__(self, *sites, quota=10_000):
        self.sites = list(sites)
        self.quota = quota
        self.used = Counter()
        self.joins_twins = True
        self.refused = set()
        super().__init__()

    def serve(self, call):
        if call.query.get("apikey") != self.api_key:
            return error(3, "ERROR!!! InvalidApiKey")
        match call.method, call.path:
            case "GET", "/GetUserSites":
                sites = [{"Url": site, "IsVerified": True} for site in self.sites]
                unverified = {"Url": "https://unverified.example/", "IsVerified": False}
                return Answer(200, {"d": [*sites, unverified]})
            case "GET", "/GetUrlSubmissionQuota":
                if call.query["siteUrl"] not in self.sites:
                    return error(14, "ERROR!!! NotAuthorized")
                left = self.quota - self.used[call.query["siteUrl"]]
                return Answer(200, {"d": {"DailyQuota": left, "MonthlyQuota": left + 1000}})
            case "POST", "/SubmitUrlBatch" if call.headers.get_content_type() == "application/json":
                return self.submit(**call.json)
        return self.breach("no such call", Answer(404))

    def submit(self, siteUrl, urlList):
        if siteUrl not in self.sites:
            return error(14, "ERROR!!! NotAuthorized")
        if not 1 <= len(urlList) <= 500:
            return self.breach("wrong number of URLs", error(8))
        if not all(bare(url).startswith(bare(siteUrl)) for url in urlList):
            return self.breach("URL outside the site", error(7))
        if not (self.joins_twins or all(url.startswith(siteUrl) for url in urlList)):
            return error(7, "ERROR!!! InvalidUrl")
        if any(url in self.refused or re.search(r"[\[\]|]", url) for url in urlList):
            return error(7, "ERROR!!! InvalidUrl")
        if len(urlList) > (left := self.quota - self.used[siteUrl]):
            return error(2, f"ERROR!!! Quota remaining for today: {left}")
        self.used[siteUrl] += len(urlList)
        self.taken += urlList
        return Answer(200, {"d": None})
