from typing import Any

from django import forms

from accounts.models import Account, Role
from core.forms import SEEN, RefusesStale, asked
from webhooks import endpoints
from webhooks.api import Webhook, WebhookSettings
from webhooks.models import Endpoint


class EndpointForm(RefusesStale):
    url = asked(
        Webhook.url,
        label="URL",
        widget=forms.URLInput({"placeholder": "https://example.com/hooks/indexing"}),
    )
    description = asked(Webhook.description, help_text="Optional.")
    events = forms.MultipleChoiceField(
        choices=[(event.value, event.label) for event in endpoints.SUBSCRIBABLE],
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one event."},
    )
    include_customers = asked(Webhook.include_customers, label="Send my customers' events too")

    def __init__(self, account: Account, data: Any, endpoint: Endpoint) -> None:
        initial = {name: getattr(endpoint, name) for name in self.base_fields.keys() - {SEEN}}
        initial["events"] = endpoint.events or endpoints.SUBSCRIBABLE
        super().__init__(data, initial=initial)
        if account.role != Role.RESELLER:
            del self.fields["include_customers"]

    def clean_events(self) -> list[str]:
        chosen: list[str] = self.cleaned_data["events"]
        return [] if set(chosen) == set(endpoints.SUBSCRIBABLE) else chosen


class ThresholdForm(RefusesStale):
    threshold = asked(
        WebhookSettings.low_balance_threshold,
        label="Warn below",
        help_text="In credits. 0 turns the warning off.",
    )
