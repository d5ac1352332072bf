from typing import Any

from django import forms

from accounts.models import Account, Role

GROUPINGS = {"day": "Day", "host": "Host"}
RESELLER_GROUPINGS = {"account": "Customer", "account,host": "Customer and host"}


def _day(label: str) -> forms.DateField:
    return forms.DateField(label=label, required=False, widget=forms.DateInput({"type": "date"}))


class UsageForm(forms.Form):
    group_by = forms.ChoiceField()
    since = _day("From")
    until = _day("To")
    host = forms.CharField(required=False, max_length=2048)

    def __init__(self, account: Account, data: dict[str, Any]) -> None:
        super().__init__(data)
        more = RESELLER_GROUPINGS if account.role == Role.RESELLER else {}
        self.fields["group_by"] = forms.ChoiceField(label="Group by", choices=GROUPINGS | more)
