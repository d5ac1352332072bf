"""Form fields from the API's declarations, and forms that edit something stored."""

import hashlib
from datetime import date, datetime
from typing import Any

from django import forms

from core.api.shapes import Amount, EmailAddress, Field
from core.errors import Refusal
from core.money import as_decimal, read_credits

SEEN = "seen"


class CreditsField(forms.Field):
    """Takes and cleans to hundredths; 0 when left empty."""

    widget = forms.TextInput(attrs={"inputmode": "decimal", "autocomplete": "off"})

    def __init__(self, *, signed: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.signed = signed

    def prepare_value(self, value: Any) -> Any:
        return as_decimal(value) if isinstance(value, int) else value

    def to_python(self, value: Any) -> int | None:
        text = "" if value is None else str(value).strip()
        try:
            return read_credits(text, signed=self.signed) if text else None
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None

    def clean(self, value: Any) -> Any:
        return super().clean(value) or 0


class _Parsing(forms.Field):
    declared: Field

    def clean(self, value: Any) -> Any:
        value, parse = super().clean(value), self.declared.parse
        try:
            return parse(value) if parse and value else value
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None


def asked(declared: Any, **options: Any) -> Any:
    """The form field for a field of a shape, which cleans to the same value within the same limits.

    `options` give the page's words.
    """
    field: Field = declared
    kind: type[forms.Field]
    if field.type is Amount:
        kind = CreditsField
    elif field.type is bool:
        kind = forms.BooleanField
    elif field.type is int:
        kind, options = (
            forms.IntegerField,
            {"min_value": field.min, "max_value": field.max} | options,
        )
    elif field.type in (date, datetime):
        kind, options = forms.DateField, {"widget": forms.DateInput({"type": "date"})} | options
    elif field.choices:
        choices = [("", "Any"), *((name, name.capitalize()) for name in field.choices)]
        kind, options = forms.ChoiceField, {"choices": choices} | options
    else:
        kind = forms.EmailField if field.type is EmailAddress else forms.CharField
        options = {"max_length": field.max} | options
    parsing = type(kind.__name__, (_Parsing, kind), {"declared": field})
    return parsing(**{"required": field.required} | options)


class SeenField(forms.CharField):
    widget = forms.HiddenInput

    def has_changed(self, initial: Any, data: Any) -> bool:
        return False


class RefusesStale(forms.Form):
    """A page that was left open must not undo what has been changed since.

    The page carries a digest of each value that it showed. If one differs now, the form comes back
    with today's value in that field and what was typed in the others, ready to be sent again.
    """

    seen = SeenField(required=False, max_length=2000)

    def get_initial_for_field(self, field: forms.Field, field_name: str) -> Any:
        if field_name == SEEN:
            return " ".join(f"{name}:{digest}" for name, digest in self._digests().items())
        return super().get_initial_for_field(field, field_name)

    def full_clean(self) -> None:
        stale = self._catch_up() if self.is_bound else []
        super().full_clean()
        if self.is_bound:
            self.cleaned_data.pop(SEEN, None)
        if stale:
            labels = ", ".join(f"“{self[name].label}”" for name in stale)
            self.add_error(
                None,
                f"Nothing was saved, because {labels} changed after this page was opened. The form"
                " now shows that change, with the rest as you typed it. Check it and save again.",
            )

    def _catch_up(self) -> list[str]:
        """Put the stored values in place of those that are out of date, and name their fields."""
        seen = dict(part.partition(":")[::2] for part in (self[SEEN].data or "").split())
        changed = (name for name, now in self._digests().items() if seen.get(name, now) != now)
        # A form that is sent twice agrees with what it has stored.
        stale = [n for n in changed if self.fields[n].has_changed(self[n].initial, self[n].data)]
        if stale:
            data: Any = self.data
            self.data = data = data.copy()
            data[self.add_prefix(SEEN)] = self[SEEN].initial
            for name in stale:
                data.setlist(self.add_prefix(name), self._stored(name))
        return stale

    def _digests(self) -> dict[str, str]:
        return {
            name: hashlib.sha256(repr(self._stored(name)).encode()).hexdigest()[:12]
            for name in self.fields
            if name != SEEN
        }

    def _stored(self, name: str) -> list[str]:
        """As a browser would send it."""
        value = self.fields[name].prepare_value(self[name].initial)
        values = value if isinstance(value, list | tuple) else [value]
        return sorted(str(one) for one in values if one is not None and one is not False)
