from django.utils import timezone

from sites.models import Page
from submissions import ending
from submissions.models import Batch, Submission
from watches import rounds
from watches.models import Watch


class Watched:
    def __init__(self, api, site, path="/s.xml", **settings):
        self.api, self.site, self.last_row = api, site, 0
        response = api.post("watches", {"url": site.at(path), **settings})
        assert response.status_code == 201, response.content
        self.path = f"watches/{response.json()['data']['id']}"

    def check(self):
        """Run a round, and return the paths that it submitted."""
        assert self.api.post(f"{self.path}/check").status_code == 202
        return self.run_due()

    def run_now(self):
        """As when its time has come."""
        Watch.objects.update(due_at=timezone.now())
        return self.run_due()

    def run_due(self):
        rounds.WATCHING.run_due()
        rows = list(Submission.objects.filter(pk__gt=self.last_row).order_by("pk"))
        self.last_row = rows[-1].pk if rows else self.last_row
        return [row.url.removeprefix(self.site.origin()) for row in rows]

    def change(self, **settings):
        response = self.api.patch(self.path, settings, content_type="application/json")
        assert response.status_code == 200, response.content

    def __getitem__(self, name):
        return self.api.data(self.path)[name]

    @property
    def last_round(self):
        return self.api.data(f"{self.path}/rounds")["rounds"][0]

    @property
    def held(self):
        listed = self.api.data(f"{self.path}/held")["held"]
        return {row["url"].removeprefix(self.site.origin()): row["change"] for row in listed}


def cancel_everything():
    for batch in Batch.objects.all():
        ending.cancel(batch)


class Monitored:
    """A shop as a monitored site, after its first look."""

    def __init__(self, api, shop, days, **autopilot):
        self.api, self.shop, self.days = api, shop, days
        response = api.post("sites", {"url": shop.at(""), "monitor": True})
        assert response.status_code == 201, response.content
        self.id = response.json()["data"]["id"]
        self.path = f"sites/{self.id}"
        if autopilot:
            self.change("/autopilot", **autopilot)
        assert days.work() == []

    def patch(self, tail, **settings):
        return self.api.patch(self.path + tail, settings, content_type="application/json")

    def change(self, tail, **settings):
        response = self.patch(tail, **settings)
        assert response.status_code == 200, response.content
        return response.json()["data"]

    def __getitem__(self, tail):
        return self.api.data(f"{self.path}/{tail}")

    def check(self):
        assert self.api.post(f"{self.path}/monitoring/check").status_code == 202
        return [path for _, path in self.days.work()]

    def inspect(self, paths):
        for start in range(0, len(paths), 500):
            urls = [self.shop.at(path) for path in paths[start : start + 500]]
            assert self.api.post("index-checks", {"urls": urls}).status_code < 300

    @property
    def pages(self):
        rows = Page.objects.filter(account=self.api.account)
        return {page.url.removeprefix(self.shop.at("")): page for page in rows}

    @property
    def causes(self):
        return {path: page.cause for path, page in self.pages.items() if page.cause}

    @property
    def problems(self):
        return [problem["kind"] for problem in self["monitoring"]["problems"]]

    @property
    def last_round(self):
        return self["monitoring/rounds"]["rounds"][0]

    @property
    def held(self):
        rows = self["autopilot/held"]["held"]
        return {row["url"].removeprefix(self.shop.at("")): row["change"] for row in rows}
