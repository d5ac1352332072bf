import pytest

from tests.dashboard.walk import areas, declared_routes
from tests.support.accounts import AccountFactory
from tests.support.pages import signed_in

pytestmark = pytest.mark.browser


@pytest.mark.parametrize("area", areas(), ids=lambda area: area.__name__.rpartition(".")[2])
def test_an_areas_pages_are_sound(area, serve, browse):
    reseller = AccountFactory(role="reseller", name="Northlight SEO")
    people = {"reseller": reseller, "customer": AccountFactory(reseller=reseller, name="Oak & Ash")}
    parameters = area.furnish(people["customer"])
    service = serve("--only", "web")
    tabs = {who: browse(service, account) for who, account in people.items()}

    for route in declared_routes():
        if route.area is area and route.post is None:
            who, path = route.audience.value.split()[-1], route.path(parameters)
            answer = signed_in(people[who]).get(path)
            if answer.status_code == 200 and answer["Content-Type"].startswith("text/html"):
                tabs[who].page.goto(path)
                tabs[who].inspect(str(route))
