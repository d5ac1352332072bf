"""Which engines each URL is promised. The promise is made once, and outlasts any provider."""

from collections.abc import Callable, Sequence

from django.db import transaction

from core.db import sql
from core.errors import Refusal
from core.urls import host_of, origin_of
from providers import engines
from providers.routing.eligible_providers import EligibleProviders, base_among, reached_by
from submissions.models import Delivery
from submissions.queue import parcels
from submissions.queue.parcels import Packed

SHOWN_URLS = 20
PARCELS_AT_ONCE = 500


def check(account_id: int, action: str, named: int, urls: Sequence[str] = ()) -> None:
    """Refuse engines that these URLs can never reach. With no URLs: that no URL could."""
    if named:
        check_with(EligibleProviders(account_id), action, named, urls)


def check_with(eligible: EligibleProviders, action: str, named: int, urls: Sequence[str]) -> None:
    wanted = engines.in_words(named)
    if not eligible.could_tell(action, named):
        offered = engines.in_words(eligible.engines_offered(action)) or "none that can be named"
        raise Refusal(
            f"This service is not set up to tell {wanted}, so nothing was charged."
            f" It reaches {offered}.",
            field="engines",
        )
    if lost := unreachable(eligible, action, named, urls):
        others = f" and {len(lost) - 1:,} more" if len(lost) > 1 else ""
        raise Refusal(
            f"{wanted} cannot be told of {lost[0]}{others}, so nothing was charged."
            " The Sites page shows which engines each site reaches.",
            field="engines",
            unreachable=lost[:SHOWN_URLS],
        )


def unreachable(
    eligible: EligibleProviders, action: str, named: int, urls: Sequence[str]
) -> list[str]:
    """Those of the URLs of which the named engines cannot be told."""
    if not named or eligible.tells_everywhere(action, named):
        return []
    origins = set(map(origin_of, urls))
    eligible.load(map(host_of, origins))
    bases = {origin: eligible.bases(origin) for origin in origins}
    closed = {b for each in bases.values() for b in each if not eligible.tells(b, action, named)}
    return [url for url in urls if base_among(bases[origin_of(url)], url) in closed]


def make(
    eligible: EligibleProviders, waiting: Sequence[Packed], url_of: Callable[[int], str]
) -> list[Packed]:
    """Promise parcels of one action what their first provider reaches, or 0 if they have none."""
    action = waiting[0].action
    if promised := eligible.promise_everywhere(action):
        return [parcel._replace(promised=promised) for parcel in waiting]
    eligible.load(host_of(parcel.origin) for parcel in waiting)
    return [part for parcel in waiting for part in _by_path(eligible, parcel, url_of)]


def record(promised: Sequence[Packed]) -> None:
    """Copy the parcels' promises, and what has been told, to their rows."""
    groups: dict[tuple[int, int], list[int]] = {}
    for parcel in promised:
        groups.setdefault((parcel.promised, parcel.told), []).extend(parcel.ids)
    for both, ids in groups.items():
        sql.write(
            "UPDATE submissions_submission SET promised = %s, told = %s"
            f" WHERE id {sql.IN_INTEGERS}",
            [*both, sql.integers(ids)],
        )


def make_missing() -> None:
    """After an upgrade, for every unfinished row that has no promise."""
    (last,) = sql.fetch_one("SELECT coalesce(max(id), 0) FROM submissions_parcel")
    after = 0
    while rows := sql.fetch_all(
        "SELECT id, account_id, action, delivery_id FROM submissions_parcel"
        " WHERE id > %s AND id <= %s AND promised = 0 ORDER BY id LIMIT %s",
        [after, last, PARCELS_AT_ONCE],
    ):
        after = rows[-1][0]
        groups: dict[tuple[int, str, int | None], list[int]] = {}
        for parcel_id, account_id, action, delivery_id in rows:
            groups.setdefault((account_id, action, delivery_id), []).append(parcel_id)
        for (account_id, _, delivery_id), ids in groups.items():
            _make_stored(account_id, delivery_id, ids)


@transaction.atomic
def _make_stored(account_id: int, delivery_id: int | None, ids: list[int]) -> None:
    if not (taken := parcels.take(f"id {sql.IN_INTEGERS} ORDER BY id", [sql.integers(ids)])):
        return
    made = make(EligibleProviders(account_id), taken, parcels.urls_of(taken).__getitem__)
    if delivery_id:
        delivery = Delivery.objects.select_related("provider").get(pk=delivery_id)
        tells = delivery.route["tells"] = reached_by(delivery.provider)
        delivery.save(update_fields=["route"])
        # A provider that bills goes last, so it settles what it has been given.
        bills = delivery.route["bills"]
        made = [p._replace(promised=tells) if bills or not p.promised else p for p in made]
        parcels.attach(made, delivery_id)
    else:
        parcels.put_back(made)
    record(made)


def _by_path(
    eligible: EligibleProviders, parcel: Packed, url_of: Callable[[int], str]
) -> list[Packed]:
    promises = {
        base: eligible.promise(base, parcel.action) for base in eligible.bases(parcel.origin)
    }
    if len(distinct := set(promises.values())) == 1:
        return [parcel._replace(promised=distinct.pop())]
    parts = parcels.split(parcel, lambda row_id: promises[base_among(promises, url_of(row_id))])
    return [part._replace(promised=promised) for promised, part in parts.items()]
