from django import forms

from core.money import MAX_AMOUNT
from dashboard.batches.forms import ChoicesForm
from submissions.ordering.orders import Order

EXAMPLE = "https://example.com/new-page\nhttps://example.com/blog/latest-post"
# The server refuses a larger form unread, so it could not give the text back.
LIMIT = {
    "data-max-bytes": 2_500_000,
    "data-too-large": "This is too much to paste. Save it as a file, and import that.",
}


class SubmitForm(ChoicesForm):
    urls = forms.CharField(
        label="URLs",
        strip=False,
        widget=forms.Textarea({"rows": 12, "placeholder": EXAMPLE, "spellcheck": "false", **LIMIT}),
        help_text="One a line, or just as they come from a spreadsheet or an email.",
    )

    def order(self, entries: list[str]) -> Order:
        return Order(entries, **self.choices())


class Confirmation(forms.Form):
    """What the preview showed."""

    shown = forms.CharField()
    cost = forms.IntegerField(min_value=0, max_value=MAX_AMOUNT)
    after = forms.IntegerField(required=False, min_value=1, max_value=2**63 - 1)
