"""Lending hosts, taking them back, and reading who has which."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.dispatch import Signal

from accounts import activity, resellers
from accounts.models import Account
from core import urls
from core.errors import NotFound, Refusal
from providers.connections import credentials, sites
from providers.connections.lending import copies, coverage
from providers.models import Cooldown, Coverage, Credential, Loan
from providers.routing import calls
from providers.signals import announce_change
from sites.entries import read_address
from sites.models import Site

AT_ONCE = 1000
MAX_LOANS = 20_000  # Of one credential.
NAMED_IN_LOG = 5

# Sent with `account_id` and the `hosts` that it no longer borrows, after the commit.
hosts_taken_back = Signal()


class AlreadyLent(Refusal):
    status, code = 409, "ALREADY_LENT"


class Wish(NamedTuple):
    host: str  # As typed: a host, or an address on it.
    customer_id: int


def of_agency(agency_id: int) -> QuerySet[Loan]:
    """Each says whether it `overlaps`: another customer has its host too, for the same engine."""
    lent = Loan.objects.filter(account__reseller_id=agency_id).filter(
        Q(credential__account_id=agency_id) | Q(credential__confined=True)
    )
    rivals = lent.filter(
        host=OuterRef("host"), credential__provider_id=OuterRef("credential__provider_id")
    ).exclude(account_id=OuterRef("account_id"))
    return lent.annotate(overlaps=Exists(rivals)).select_related("account", "credential__provider")


def count_overlaps(agency_id: int) -> int:
    """In hosts."""
    return of_agency(agency_id).filter(Q(overlaps=True)).values("host").distinct().count()


def borrowed_by(customer: Account) -> QuerySet[Loan]:
    lent = customer.loans.filter(credential__account_id=customer.reseller_id or 0)
    return lent.select_related("credential__provider").defer("credential__encrypted_config")


def count_borrowed(customer: Account) -> dict[str, int]:
    """The number of hosts for each engine."""
    distinct = {(loan.engine, loan.host) for loan in borrowed_by(customer)}
    return dict(Counter(engine for engine, _ in sorted(distinct)))


def lend(
    credential: Credential, wishes: Sequence[Wish], actor: Account, *, replace: bool = False
) -> list[Loan]:
    """All or nothing, and safe to repeat. `replace` takes each host from whoever has it now."""
    agency_id = credential.account_id
    wanted = _read(agency_id, wishes)
    covering = coverage.of_hosts(credential, wanted)
    if uncovered := [host for host in wanted if host not in covering]:
        raise Refusal(
            f"“{credential}” does not cover {_in_words(uncovered)}. Give it access at the search"
            " engine, then test it again.",
            field="sites",
        )
    with transaction.atomic():
        _lock(credential)
        present = of_agency(agency_id).filter(
            host__in=wanted, credential__provider_id=credential.provider_id
        )
        kept, rivals = set(), []
        for loan in present:
            if loan.account != wanted[loan.host]:
                rivals.append(loan)
            elif loan.credential_id == credential.pk:
                kept.add(loan.host)
        if rivals and not replace:
            raise AlreadyLent(
                f"{rivals[0].account} has {rivals[0].host} already, so nothing was lent. Take it"
                " back first, or choose to replace its borrower.",
                hosts=sorted({loan.host for loan in rivals}),
            )
        _end(rivals, actor)
        new = Loan.objects.bulk_create(
            Loan(credential=credential, account=customer, host=host)
            for host, customer in wanted.items()
            if host not in kept
        )
        if credential.loans.count() > MAX_LOANS:
            raise Refusal(f"A credential lends at most {MAX_LOANS:,} sites.", field="sites")
        _add_sites(new, covering)
        _announce(new, "Lent {engine} access to {hosts}", actor)
    return list(of_agency(agency_id).filter(credential=credential, host__in=wanted).order_by("pk"))


@transaction.atomic
def take_back(agency_id: int, loan_ids: Collection[int], actor: Account) -> list[Loan]:
    """Return those that ended. Any other id is passed over, so this is safe to repeat."""
    if not 0 < len(loan_ids) <= AT_ONCE:
        raise Refusal(f"Choose 1 to {AT_ONCE:,} sites to take back.", field="ids")
    chosen = of_agency(agency_id).filter(pk__in=loan_ids).order_by("pk")
    for provider_id in sorted(set(chosen.values_list("credential__provider_id", flat=True))):
        calls.lock_provider(provider_id)
    _end(ended := list(chosen), actor)
    return ended


@transaction.atomic
def replace_copies(credential: Credential, actor: Account) -> int:
    """Lend each holder of a copy the hosts that it has, and remove the copy. Return how many."""
    _lock(credential)
    found = list(copies.of(credential).filter(confined=True))
    kept = Loan.objects.filter(credential__in=found).select_related("account")
    new = [Loan(credential=credential, account=loan.account, host=loan.host) for loan in kept]
    Loan.objects.bulk_create(new, ignore_conflicts=True)
    _announce(new, "Lent {engine} access to {hosts}", actor)
    for copy in found:
        credentials.disconnect(copy, actor)
    return len(found)


def _lock(credential: Credential) -> None:
    calls.lock_provider(credential.provider_id)
    if not Credential.objects.filter(pk=credential.pk).exists():
        raise NotFound("There is no such credential.")


def _read(agency_id: int, wishes: Sequence[Wish]) -> dict[str, Account]:
    """The customer for each host."""
    if not 0 < len(wishes) <= AT_ONCE:
        raise Refusal(f"Choose 1 to {AT_ONCE:,} sites to lend.", field="sites")
    customers = resellers.customers_of(agency_id).in_bulk({wish.customer_id for wish in wishes})
    wanted: dict[str, Account] = {}
    for typed, customer_id in wishes:
        try:
            url = read_address(typed, "sites")
        except Refusal as refusal:
            raise Refusal(f"{typed[:100]}: {refusal.message}", field="sites") from None
        host = urls.host_of(url)
        if url != f"{urls.origin_of(url)}/":
            raise Refusal(f"Only a whole host is lent. Give {host} without a path.", field="sites")
        if customer_id not in customers:
            raise Refusal(f"You have no customer {customer_id}.", field="sites")
        if wanted.setdefault(host, customers[customer_id]).pk != customer_id:
            raise Refusal(f"{host} is given for two customers. Choose one.", field="sites")
    return wanted


def _add_sites(new: list[Loan], covering: dict[str, list[Coverage]]) -> None:
    """So that each shows on its customer's Sites page, as far as that has room."""
    added = []
    for customer, loans in _by_customer(new).items():
        present = set(customer.sites.values_list("host", flat=True))
        missing = [loan.host for loan in loans if loan.host not in present]
        added += [
            Site(account=customer, host=host, origin=coverage.origin_for(host, covering[host]))
            for host in missing[: max(0, sites.MAX_SITES - len(present))]
        ]
        credentials.check_sites_soon(customer.pk, [loan.host for loan in loans])
    Site.objects.bulk_create(added, ignore_conflicts=True)


def _end(loans: list[Loan], actor: Account) -> None:
    Loan.objects.filter(pk__in=[loan.pk for loan in loans]).delete()
    for loan in loans:
        ids = {"owner": loan.account_id, "credential": loan.credential_id}
        Cooldown.objects.filter(**ids, host=loan.host).delete()
    _announce(loans, "Took back {engine} access to {hosts}", actor)
    for customer, its in _by_customer(loans).items():
        lost = {"account_id": customer.pk, "hosts": {loan.host for loan in its}}
        transaction.on_commit(partial(hosts_taken_back.send, None, **lost))


def _announce(loans: list[Loan], deed: str, actor: Account) -> None:
    """The customer can read its log, so the line names the engine and not the credential."""
    for customer, its in _by_customer(loans).items():
        for engine in sorted({loan.engine for loan in its}):
            hosts = _in_words([loan.host for loan in its if loan.engine == engine])
            activity.record(customer, deed.format(engine=engine, hosts=hosts), actor)
        announce_change(customer.pk)


def _by_customer(loans: Iterable[Loan]) -> dict[Account, list[Loan]]:
    grouped = defaultdict(list)
    for loan in loans:
        grouped[loan.account].append(loan)
    return grouped


def _in_words(hosts: list[str]) -> str:
    more = len(hosts) - NAMED_IN_LOG
    return ", ".join(hosts[:NAMED_IN_LOG]) + (f" and {more:,} more" if more > 0 else "")
