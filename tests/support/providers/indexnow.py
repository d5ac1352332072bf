import re

from tests.support.providers.base import ProviderStandIn
from tests.support.stand_in import Answer, StandIn

FIELDS = {"host", "key", "keyLocation", "urlList"}
SHARED = {"bing", "yandex", "naver", "seznam", "yep"}  # The engines that one call tells.


class IndexNowEngine(ProviderStandIn):
    """Answers `status` to a well-formed call. A key in `refused_keys` gets 403.

    A call gets 422 if it holds a URL in `refused`.
    """

    kind = "indexnow"

    def __init__(self, status=200):
        self.status = status
        self.refused_keys = set()
        self.refused = set()
        super().__init__()

    @property
    def config(self):
        return {"endpoint": self.url}

    def serve(self, call):
        if (call.method, call.path) != ("POST", "/indexnow"):
            return self.breach("no such path", Answer(404))
        if call.headers.get_content_type() != "application/json":
            return self.breach("not JSON", Answer(415))
        body = call.json
        if not {"host", "key", "urlList"} <= body.keys() <= FIELDS:
            return self.breach("wrong fields", Answer(400))
        if not 1 <= len(body["urlList"]) <= 10_000:
            return self.breach("wrong number of URLs", Answer(400))
        if not re.fullmatch(r"[A-Za-z0-9-]{8,128}", body["key"]):
            return self.breach("malformed key", Answer(422))
        origin = rf"https?://{re.escape(body['host'])}(?::\d+)?"
        location = body.get("keyLocation", f"https://{body['host']}/")
        if not (folder := re.match(rf"{origin}(/(?:[^?]*/)?)", location)):
            return self.breach("key file on another host", Answer(422))
        if not all(map(re.compile(origin + re.escape(folder[1])).match, body["urlList"])):
            return self.breach("URL outside the key file's host or folder", Answer(422))
        if body["key"] in self.refused_keys:
            return Answer(403, {"errorCode": "UserForbiddedToAccessSite"})
        if any(re.search(r"[\[\]|^{}`]", url) for url in body["urlList"]):
            return self.breach("URL not as RFC 3986 has it", Answer(400))
        if self.refused.intersection(body["urlList"]):
            return Answer(422)
        if self.status in (200, 202):
            self.taken += body["urlList"]
        return Answer(self.status)


class CustomerSite(StandIn):
    """Publishes the key files of `keys` on every host name: submit `site.origin() + "/a"`."""

    def __init__(self, *keys):
        self.pages = {}
        for key in keys:
            self.publish(key)
        super().__init__()

    def publish(self, key, path=None):
        self.pages[path or f"/{key}.txt"] = Answer(200, key, {"Content-Type": "text/plain"})

    def urls(self, count, host="shop.example.com", folder="/"):
        return [f"{self.origin(host)}{folder}page-{number}" for number in range(count)]

    def answer(self, call):
        return self.pages.get(call.path, Answer(404))
