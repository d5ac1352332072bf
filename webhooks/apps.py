from django.apps import AppConfig


class WebhooksConfig(AppConfig):
    name = "webhooks"

    def ready(self) -> None:
        from accounts.ledger import balance_fell_low
        from webhooks.events import report_low_balance

        balance_fell_low.connect(report_low_balance)
