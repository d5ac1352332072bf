from django import forms

from accounts.models import TeamRole
from dashboard.sign_in.forms import MAX_EMAIL_LENGTH


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=TeamRole.choices, initial=TeamRole.MEMBER)


class InviteForm(RoleForm):
    field_order = ["email"]
    email = forms.EmailField(
        label="Email (optional)",
        required=False,
        max_length=MAX_EMAIL_LENGTH,
        help_text="You also get the link, to pass on yourself.",
    )
