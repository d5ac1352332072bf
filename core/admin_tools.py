"""What the admin's pages share: lists that never count or scan a table, and asking first."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.views.main import ChangeList
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode

from core.errors import Refusal
from core.money import format_credits

Row = TypeVar("Row", bound=Model)

CURSOR = "before"
# A page of a filter that no index serves looks at this many ids, then offers to look further.
WINDOW = 100_000
_ID = re.compile("[0-9]{1,18}")


class Kept(NamedTuple):
    reason: str
    instead: tuple[str, str] | None = None  # The address and label of what to do instead.


class ReadOnly:
    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class ExplainsKeeping(admin.ModelAdmin[Row]):
    """Gives the reason that a row cannot be deleted, where Django would blame permissions."""

    def why_kept(self, row: Row) -> Kept | None:
        raise NotImplementedError

    def has_delete_permission(self, request: HttpRequest, obj: Row | None = None) -> bool:
        return obj is not None  # Each row has the button, and the list has no action.

    def delete_view(
        self, request: HttpRequest, object_id: str, extra_context: Any = None
    ) -> HttpResponse:
        row = self.get_object(request, object_id)
        if row is None or not (kept := self.why_kept(row)):
            return super().delete_view(request, object_id, extra_context)
        title = f"{row} cannot be deleted"
        page = ask(self, request, title, None, kept.reason, original=row, instead=kept.instead)
        page.status_code = 403 if request.method == "POST" else 200
        return page

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """What goes with a row needs no permission of its own."""
        shown, counts, _, protected = super().get_deleted_objects(objs, request)
        return shown, counts, set(), protected


class Query(NamedTuple):
    """What a list was asked for. `rows` has the `filters` applied already."""

    rows: QuerySet[Any]
    filters: dict[str, Any]
    term: str
    before: int | None


class Found(NamedTuple):
    """A page's ids, newest first, and the cursor of the next page if there may be one."""

    ids: Sequence[int]
    older: int | None = None


class _CursorList(ChangeList):
    model_admin: "LargeTableAdmin[Any]"

    def get_filters_params(self, params: Any = None) -> dict[str, Any]:
        return {n: v for n, v in super().get_filters_params(params).items() if n != CURSOR}

    def get_query_string(self, new_params: Any = None, remove: Any = None) -> str:
        return super().get_query_string({CURSOR: None, **(new_params or {})}, remove)

    def get_results(self, request: HttpRequest) -> None:
        before = as_id(self.params.pop(CURSOR, ""))
        try:
            found = self.model_admin.find(
                Query(self.queryset, self.get_filters_params(), self.query.strip(), before)
            )
        except Refusal as refusal:
            messages.warning(request, refusal.message)
            found = Found([])
        rows = self.apply_select_related(self.root_queryset.filter(pk__in=found.ids))
        self.result_list = rows.order_by("-pk")
        self.result_count = self.full_result_count = len(self.result_list)
        self.show_full_result_count = self.can_show_all = self.multi_page = False
        self.show_admin_actions = True
        self.newest_url = before and self.get_query_string()
        self.older_url = found.older and self.get_query_string({CURSOR: found.older})


class LargeTableAdmin(ReadOnly, admin.ModelAdmin[Row]):
    """Newest first, by cursor. Override `find` to search."""

    change_list_template = "admin/cursor_list.html"
    search_fields = ["id"]  # Only makes the box appear.
    show_facets = admin.ShowFacets.NEVER
    sortable_by = ()
    list_per_page = 50
    more_fields: Sequence[str] = ()  # On a row's own page, after the list's columns.

    def get_fields(self, request: HttpRequest, obj: Row | None = None) -> Any:
        return [*self.list_display, *self.more_fields]

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return _CursorList

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        return queryset, False

    def response_action(self, request: HttpRequest, queryset: Any) -> Any:  # type: ignore[override]
        if request.POST.get("select_across", "0") != "0":
            messages.error(request, "Tick the rows to act on.")
            return HttpResponseRedirect(request.get_full_path())
        return super().response_action(request, queryset)

    def find(self, query: Query) -> Found:
        rows, filters, term, before = query
        if term:
            return self.page(rows.filter(pk=as_id(term) or 0), before)
        return self.scan(rows, before) if filters else self.page(rows, before)

    def page(self, rows: QuerySet[Row], before: int | None, *leading: str) -> Found:
        """For rows that an index finds. `leading` are its columns ahead of the id."""
        rows = rows.filter(pk__lt=before) if before else rows
        ordered = rows.order_by(*(f"-{column}" for column in leading), "-pk")
        return self.cut(list(ordered.values_list("pk", flat=True)[: self.list_per_page + 1]))

    def cut(self, ids: list[int]) -> Found:
        size = self.list_per_page
        return Found(ids[:size], ids[size - 1] if len(ids) > size else None)

    def scan(self, rows: QuerySet[Row], before: int | None) -> Found:
        """For rows that no index finds."""
        ids = self.model._default_manager.order_by("-pk").values_list("pk", flat=True)
        floor = ((ids.filter(pk__lt=before) if before else ids).first() or 0) - WINDOW + 1
        found = self.page(rows.filter(pk__gte=floor), before)
        if found.older is None and ids.filter(pk__lt=floor).first():
            return Found(found.ids, floor)
        return found


def as_id(text: str) -> int | None:
    return int(text) if _ID.fullmatch(text) else None


def link_to(row: Model | None, label: object = None) -> str:
    if row is None:
        return "–"
    address = reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_change", args=[row.pk])
    return format_html('<a href="{}">{}</a>', address, label or row)


def list_url(model: str, **query: str) -> str:
    """`model` is spelled like `submissions_batch`."""
    return f"{reverse(f'admin:{model}_changelist')}?{urlencode(query)}"


def in_credits(field: str, label: str = "") -> Any:
    """A column for an amount that is stored in hundredths."""

    @admin.display(description=label or field.replace("_", " "))
    def column(self: object, row: Model) -> str:
        return format_credits(getattr(row, field))

    return column


def ask(
    model_admin: admin.ModelAdmin[Any],
    request: HttpRequest,
    title: str,
    form: forms.Form | None,
    *notes: str,
    **context: Any,
) -> HttpResponse:
    """A page of one form, which posts to the same address with `confirmed` set."""
    context |= {"title": title, "form": form, "notes": notes, "opts": model_admin.opts}
    context = model_admin.admin_site.each_context(request) | context
    return TemplateResponse(request, "admin/ask.html", context)
