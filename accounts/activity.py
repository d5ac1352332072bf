"""An account's log. Callers name the account that acted; the request names the person."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from accounts.models import Account, Activity, User

_person: ContextVar[User | None] = ContextVar("person", default=None)


@contextmanager
def done_by(user: User | None) -> Iterator[None]:
    before = _person.set(user)
    try:
        yield
    finally:
        _person.reset(before)


def person() -> User | None:
    return _person.get()


def record(account: Account, description: str, actor: Account | None) -> None:
    user = person() if actor else None
    Activity.objects.create(account=account, actor=actor, user=user, description=description)
