from django.apps import AppConfig


class BillingConfig(AppConfig):
    name = "billing"

    def ready(self) -> None:
        from accounts.ledger import balance_fell_low
        from billing.low_balance import notice

        balance_fell_low.connect(notice)
