"""What the route walk knows. Each module in `routes/` declares an area: `ROUTES` and `furnish`.

`furnish(account)` gives the account one of everything in the area, and returns the values of the
routes' parameters by name. It puts PRIVATE into the URLs that it makes, and HOSTILE into names.
"""

import importlib
import pkgutil
from dataclasses import dataclass, field
from enum import Enum
from types import ModuleType

from django.urls import URLResolver, get_resolver, reverse

from tests.dashboard import routes
from tests.support.accounts import AccountFactory

PRIVATE = "owners-eyes-only"
HOSTILE = f'"><script>{PRIVATE}</script>'


class Audience(Enum):
    """Who is let in, when the route's objects belong to `customer`."""

    PUBLIC = "anonymous suspended stranger sibling other_reseller reseller customer"
    SIGNED_IN = "stranger sibling other_reseller reseller customer"
    FAMILY = "reseller customer"
    OWNER = "customer"
    PAYER = "customer, though its reseller sees the object"
    RESELLERS = "other_reseller reseller"
    ITS_RESELLER = "reseller"
    PERSON = "customer, and nobody else in its account"

    @property
    def members(self):
        return self.value.partition(",")[0].split()


PUBLIC, SIGNED_IN, FAMILY, OWNER, PAYER, RESELLERS, ITS_RESELLER, PERSON = Audience


def cast():
    reseller = AccountFactory(role="reseller")
    return {
        "suspended": AccountFactory(),
        "stranger": AccountFactory(),
        "sibling": AccountFactory(reseller=reseller),
        "other_reseller": AccountFactory(role="reseller"),
        "reseller": reseller,
        "customer": AccountFactory(reseller=reseller, name=HOSTILE),
    }


@dataclass
class Route:
    """With `post`, the route is walked with that form. List a route twice to walk it both ways."""

    name: str
    audience: Audience
    post: dict | None = None
    query: str = ""
    area: ModuleType = field(init=False, repr=False)

    def __str__(self):
        return f"{self.name}{'' if self.post is None else '-post'}{self.query and '-filtered'}"

    def path(self, parameters):
        wanted = page_patterns()[self.name].pattern.regex.groupindex
        path = reverse(self.name, kwargs={name: parameters[name] for name in wanted})
        return f"{path}?{self.query}" if self.query else path


def areas():
    names = [module.name for module in pkgutil.iter_modules(routes.__path__)]
    return [importlib.import_module(f"{routes.__name__}.{name}") for name in names]


def declared_routes():
    for area in areas():
        for route in area.ROUTES:
            route.area = area
            yield route


def page_patterns(resolver=None):
    """Every route outside the APIs and the admin, by name."""
    found = {}
    for pattern in (resolver or get_resolver()).url_patterns:
        if not isinstance(pattern, URLResolver):
            found[pattern.name or str(pattern.pattern)] = pattern
        elif pattern.app_name != "admin":
            found |= page_patterns(pattern)
    return found
