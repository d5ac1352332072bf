from django.apps import AppConfig
from django.db.models.signals import post_save


class BillingConfig(AppConfig):
    name = "billing"

    def ready(self) -> None:
        from accounts.ledger import balance_fell_low
        from billing import low_balance, trials

        balance_fell_low.connect(low_balance.notice)
        post_save.connect(trials.notice, sender="account.EmailAddress")
