"""The people who sign in. Their accounts' owners decide who belongs where."""

from allauth.account import admin as address_admin  # noqa: F401 - registers EmailAddress
from allauth.account.models import EmailAddress
from allauth.mfa import admin as factor_admin  # noqa: F401 - registers Authenticator
from allauth.mfa.models import Authenticator
from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html_join

from accounts.admin.operations import operator
from accounts.models import User
from accounts.people import users
from core.admin_tools import ReadOnly, ask, link_to
from core.errors import Refusal

# These would let an admin mark an address as confirmed, or edit a factor, with no line in a log.
admin.site.unregister([EmailAddress, Authenticator])


class ResetForm(forms.Form):
    action = forms.CharField(initial="reset_second_factor", widget=forms.HiddenInput)
    _selected_action = forms.Field(widget=forms.MultipleHiddenInput)


@admin.register(User)
class UserAdmin(ReadOnly, admin.ModelAdmin[User]):
    list_display = ["name", "email", "last_login", "created_at"]
    fields = ["name", "email", "confirmed", "second_factors", "accounts", "last_login"]
    search_fields = ["name", "email"]
    ordering = ["-id"]
    show_full_result_count = False
    actions = ["reset_second_factor"]

    @admin.display(description="address confirmed", boolean=True)
    def confirmed(self, user: User) -> bool:
        return users.has_confirmed_email(user)

    def second_factors(self, user: User) -> int:
        return users.second_factors(user)

    def accounts(self, user: User) -> str:
        theirs = user.memberships.select_related("account").order_by("pk")
        return format_html_join(", ", "{} ({})", ((link_to(m.account), m.role) for m in theirs))

    @admin.action(description="Reset the second factor")
    def reset_second_factor(
        self, request: HttpRequest, chosen: QuerySet[User]
    ) -> HttpResponse | None:
        if "confirmed" not in request.POST:
            form = ResetForm(initial={"_selected_action": [user.pk for user in chosen]})
            notes = [f"The password alone will then sign {user} in." for user in chosen]
            return ask(self, request, "Reset the second factor", form, *notes)
        for user in chosen:
            try:
                users.reset_second_factor(user, operator(request))
                messages.success(request, f"{user} has no second factor now.")
            except Refusal as refusal:
                messages.error(request, refusal.message)
        return None
