from typing import Any

from django import forms

from accounts.models import Account, Role
from core.forms import asked
from submissions.api.filters import HostFilter

GROUPINGS = {"day": "Day", "host": "Host"}
RESELLER_GROUPINGS = {"account": "Customer", "account,host": "Customer and host"}


class UsageForm(forms.Form):
    group_by = forms.ChoiceField()
    since = asked(HostFilter.since, label="From")
    until = asked(HostFilter.until, label="To")
    host = asked(HostFilter.host)

    def __init__(self, account: Account, data: dict[str, Any]) -> None:
        super().__init__(data)
        more = RESELLER_GROUPINGS if account.role == Role.RESELLER else {}
        self.fields["group_by"] = forms.ChoiceField(label="Group by", choices=GROUPINGS | more)
