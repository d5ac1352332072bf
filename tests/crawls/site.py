"""A customer's site on loopback."""

import threading

from tests.support.stand_in import Answer, StandIn

HTML = {"Content-Type": "text/html; charset=utf-8"}


def page(*hrefs, head=""):
    links = "".join(f'<a href="{href}">link</a>' for href in hrefs)
    return Answer(200, f"<!doctype html><head>{head}</head><body>{links}", HTML)


def redirect(target, status=301):
    return Answer(status, headers={"Location": target})


class Site(StandIn):
    """`pages` maps a path, with or without its query, to an Answer or a function of the call."""

    def __init__(self, pages=None, certificate=None):
        self.pages = pages or {}
        self.lock = threading.Lock()
        self.open_now = self.most_open = 0
        super().__init__(certificate=certificate)

    def answer(self, call):
        call.target = call.handler.path
        with self.lock:
            self.open_now += 1
            self.most_open = max(self.most_open, self.open_now)
        try:
            answer = self.pages.get(call.target) or self.pages.get(call.path, Answer(404))
            return answer(call) if callable(answer) else answer
        finally:
            with self.lock:
                self.open_now -= 1

    def at(self, path="/", host="shop.example.com"):
        return self.origin(host) + path

    @property
    def requested(self):
        """Paths with their queries, robots.txt aside."""
        targets = (getattr(call, "target", call.path) for call in self.calls)
        return [target for target in targets if target != "/robots.txt"]


def tree(size, width=3):
    """`/` and `/1` to `/{size - 1}`, each linking to its children and back to the start."""
    paths = ["/", *(f"/{n}" for n in range(1, size))]
    return {
        path: page(*paths[n * width + 1 : n * width + width + 1], "/")
        for n, path in enumerate(paths)
    }


class Stall:
    """An answer that is held back until the test lets it go."""

    def __init__(self, answer):
        self.answer = answer
        self.reached, self.release = threading.Event(), threading.Event()

    def __call__(self, call):
        self.reached.set()
        assert self.release.wait(120)
        return self.answer
