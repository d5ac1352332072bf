from typing import Any

from django import forms

from billing.api import TopUp
from billing.models import Pack
from core.forms import asked


class BuyForm(forms.Form):
    pack = forms.CharField(max_length=50)
    save_card = forms.BooleanField(required=False)
    token = forms.UUIDField()  # So that a form that is sent twice opens one checkout.


class TopUpForm(forms.Form):
    pack = forms.ChoiceField(label="Buy this pack")
    below = asked(TopUp.below, label="When the balance falls below", required=True)
    monthly_limit = asked(
        TopUp.monthly_limit,
        label="Spend at most, each month",
        help_text="In the pack's currency, before tax.",
    )

    def __init__(self, packs: list[Pack], *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choices = [(pack.name, f"{pack}, {pack.price_in_words}") for pack in packs]
        self.fields["pack"].choices = choices  # type: ignore[attr-defined]
