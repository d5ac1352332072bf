from hashlib import sha256

from tests.support.sitemaps.documents import index, urlset
from tests.support.stand_in import Answer, StandIn


class Site(StandIn):
    """`site[path]` is a body, an `Answer`, or a function of the call. Anything else is 404.

    With `has_pages`, a path that has no file's ending is a page unless it is set.
    """

    def __init__(self):
        self.files = {}
        self.etags = True
        self.has_pages = False
        self.statuses = []
        super().__init__()

    def __setitem__(self, path, content):
        self.files[path] = content

    def at(self, path, host="shop.example.com"):
        return self.origin(host) + path

    def lists(self, path, *entries):
        """Entries are paths, or paths with dates."""
        self[path] = urlset(*self._absolute(entries))

    def indexes(self, path, *entries):
        self[path] = index(*self._absolute(entries))

    def _absolute(self, entries):
        return [self.at(e) if isinstance(e, str) else (self.at(e[0]), e[1]) for e in entries]

    def requests_for(self, path):
        return [call for call in self.calls if call.path == path]

    def answer(self, call):
        path = call.handler.path
        is_page = self.has_pages and "." not in call.path
        content = self.files.get(path, html_page(path) if is_page else Answer(404))
        content = content(call) if callable(content) else content
        if isinstance(content, bytes | str):
            body = content.encode() if isinstance(content, str) else content
            headers = {"ETag": f'"{sha256(body).hexdigest()}"'} if self.etags else {}
            unchanged = self.etags and call.headers["If-None-Match"] == headers["ETag"]
            content = Answer(304) if unchanged else Answer(200, body, headers)
        self.statuses.append(content and content.status)
        return content


def html_page(text, head="", links=()):
    anchors = "".join(f'<a href="{link}">More</a>' for link in links)
    body = f"<title>Shop</title>{head}<nav>{anchors}</nav><main><p>All about {text}.</p></main>"
    return Answer(200, body, {"Content-Type": "text/html"})


def dropped_halfway(body):
    """The connection closes before the declared length."""

    def answer(call):
        call.handler.close_connection = True
        return Answer(200, body[: len(body) // 2], {"Content-Length": len(body)})

    return answer


def in_turn(*contents):
    """The last one stays."""
    left = list(contents)
    return lambda call: left.pop(0) if len(left) > 1 else left[0]
