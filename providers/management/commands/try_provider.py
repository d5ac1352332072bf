from argparse import ArgumentParser
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from django.core.management import CommandError
from django.utils import timezone

from accounts.lifecycle import account_named
from accounts.models import Account, Role
from core.commands import OperatorCommand
from core.http import outbound
from providers.adapter import Outcome, Verdict
from providers.trials import transcript
from providers.trials.trial import OPEN, Trial, provider_named

Result = TypeVar("Result")

LONGEST_WAIT = 86400
UNFINISHED = 3  # The exit status. 2 is that of a mistyped command.
MEANINGS = {
    Verdict.DONE: "The provider has taken and processed the URL. An order would end in SUCCESS.",
    Verdict.ACCEPTED: "The provider has the URL, and has not finished with it.",
    Verdict.UNKNOWN: "It is not known whether the provider has the URL.",
    Verdict.REJECTED: "The URL was refused.",
    Verdict.RETRY: "The URL was not taken this time.",
    Verdict.QUOTA_SPENT: "The URL was not taken, because a quota or the balance is spent.",
    Verdict.CREDENTIAL_BROKEN: "The URL was not taken, because the credential was refused.",
}


class Command(OperatorCommand):
    help = "Send one URL to a provider, after showing the cost, and print each request and reply."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="the provider's name, kind or id")
        parser.add_argument("url")
        parser.add_argument(
            "--account",
            metavar="NAME",
            help="whose IndexNow key or credential to use (default: the first admin's)",
        )
        parser.add_argument("--yes", action="store_true", help="send without asking")
        parser.add_argument(
            "--wait",
            type=int,
            default=300,
            metavar="SECONDS",
            help="how long to follow a URL that has no final answer (default: 300)",
        )

    def handle(
        self, *, name: str, url: str, account: str | None, yes: bool, wait: int, **_: Any
    ) -> None:
        if not 0 <= wait <= LONGEST_WAIT:
            raise CommandError(f"--wait must be from 0 to {LONGEST_WAIT:,} seconds.")
        provider, sender = provider_named(name), _sender(account)
        self.trial = trial = Trial(provider, sender, url)
        adapter = trial.adapter
        quota = " It uses one URL of today's quota." if trial.route.quota_key else ""
        self.say(f"This sends {trial.url} to {provider} at {adapter.endpoint}, for {sender}.")
        self.say(f"It costs {adapter.cost_of_a_url()} there, and no credits here.{quota}")
        if not (yes or _agreed()):
            raise CommandError("Nothing was sent. Answer yes, or pass --yes.")

        self.show_balance("before")
        verdict = self.follow(wait)
        self.show_balance("after")
        if verdict in OPEN:
            again = f" Its job is named {trial.handover.name}. Another try may be billed too."
            message = f"There is no final answer yet.{again if adapter.bills else ''}"
            raise CommandError(message, returncode=UNFINISHED)
        if verdict is not Verdict.DONE:
            raise CommandError(MEANINGS[verdict])

    def follow(self, seconds: int) -> Verdict:
        outcome = self.shown(self.trial.send)
        self.explain(outcome)
        until = timezone.now() + timedelta(seconds=seconds)
        while outcome.verdict in OPEN and (
            later := self.shown(partial(self.trial.ask_again, outcome, until))
        ):
            self.explain(outcome := later)
        return outcome.verdict

    def show_balance(self, when: str) -> None:
        if self.trial.adapter.bills:
            found = self.shown(self.trial.adapter.check).message
            self.say(f"The key's free test {when}: {self.redacted(found)}")

    def shown(self, step: Callable[[], Result]) -> Result:
        with outbound.recording() as calls:
            try:
                return step()
            finally:
                for call in calls:
                    self.say("")
                    for line in transcript.lines(call, self.trial.secrets()):
                        self.say(line)
                self.say("")

    def explain(self, outcome: Outcome) -> None:
        # The advice may name the IndexNow key, since it says what to publish.
        why = (outcome.advice or outcome.reason, self.redacted(outcome.detail))
        self.say(
            " ".join(filter(None, (f"{outcome.verdict.name}:", MEANINGS[outcome.verdict], *why)))
        )

    def redacted(self, text: str) -> str:
        return transcript.redacted(text, self.trial.secrets())

    def say(self, line: str) -> None:
        self.stdout.write(transcript.harmless(line))
        self.stdout.flush()


def _sender(name: str | None) -> Account:
    if name:
        return account_named(name)
    if admin := Account.objects.filter(role=Role.ADMIN).order_by("pk").first():
        return admin
    raise CommandError("There is no admin yet. Start `crawlme serve` once, or pass --account.")


def _agreed() -> bool:
    try:
        return input("Send it? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
