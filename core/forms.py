"""Forms that edit something stored."""

import hashlib
from typing import Any

from django import forms

SEEN = "seen"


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
