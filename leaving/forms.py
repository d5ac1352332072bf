from django import forms

from accounts.models import Account
from leaving import closing


def confirming_fields(account: Account) -> dict[str, forms.Field]:
    """What the owner's page and the admin's both ask before an account is closed."""

    def check_name(typed: str) -> None:
        if typed.split() != account.name.split():
            raise forms.ValidationError("That is not this account's name.")

    fields: dict[str, forms.Field] = {}
    if count := closing.open_customers(account):
        label = f"Close its customers' accounts too ({count:,})"
        fields["with_customers"] = forms.BooleanField(label=label, required=False)
    fields["name"] = forms.CharField(
        label="The account's name",
        max_length=300,
        validators=[check_name],
        widget=forms.TextInput({"autocomplete": "off"}),
    )
    return fields
