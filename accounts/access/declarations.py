"""What a model that has an `account` tells the visibility rule, as its `visibility`."""

from dataclasses import dataclass, field

from django.db.models import Q

from core.errors import NotFound, Refusal


@dataclass(frozen=True)
class Visibility:
    """A key that is kept to some hosts sees no row of a model that names neither host column."""

    missing: str
    is_work: bool = False  # As opposed to the account's settings.
    kept: Q = field(default_factory=Q)  # The other rows only wait to be purged.
    refusal: type[Refusal] = NotFound
    url: str = ""  # The column with its URL, in normal form.
    hosts: str = ""  # Or the one with its hosts, as `Hosts` stores them.

    def not_found(self) -> Refusal:
        return self.refusal(self.missing)
