"""The options, all on one page."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.models import LogEntry
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from core import options
from core.admin_tools import ReadOnly, ask
from core.errors import Refusal
from core.models import Option


class OptionsForm(forms.Form):
    def __init__(self, data: Any) -> None:
        super().__init__(data)
        stored = dict(Option.objects.values_list("name", "value"))
        for name, option in options.FIELDS.items():
            default, meaning = option.metadata["default"], option.metadata["meaning"]
            text = stored.get(name, default)
            # With the hidden initial value, only what this admin changed is saved.
            shared: dict[str, Any] = {"required": False, "show_hidden_initial": True}
            if isinstance(option.default, bool):
                initial = option.metadata["parse"](text)
                self.fields[name] = forms.BooleanField(initial=initial, help_text=meaning, **shared)
            else:
                hint = f"{meaning} Default: {default or 'none'}."
                self.fields[name] = forms.CharField(
                    initial=text, help_text=hint, max_length=200, **shared
                )

    def changes(self) -> dict[str, str]:
        values = {name: self.cleaned_data[name] for name in self.changed_data}
        return {n: str(v).lower() if isinstance(v, bool) else v for n, v in values.items()}


@admin.register(Option)
class OptionAdmin(ReadOnly, admin.ModelAdmin[Option]):
    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        form = OptionsForm(request.POST or None)
        if form.is_valid():
            try:
                self._save(request, form.changes())
            except Refusal as refusal:
                form.add_error(refusal.details.get("field"), refusal.message)
            else:
                messages.success(request, "Saved. Running processes follow within 2 seconds.")
                return HttpResponseRedirect(request.path)
        changes = LogEntry.objects.filter(content_type__model="option").select_related("user")
        return ask(self, request, "Options", form, button="Save", changes=changes[:20])

    @transaction.atomic
    def _save(self, request: HttpRequest, changes: dict[str, str]) -> None:
        options.set_options(changes)
        for name, text in changes.items():
            self.log_change(request, Option(name=name), f"Set {name} to {text}")
