from django.urls import register_converter
from django.urls.converters import IntConverter


class IdConverter(IntConverter):
    """`<id:name>` matches only what fits a 64-bit column, so that a larger id is not found."""

    regex = "[0-9]{1,18}"


register_converter(IdConverter, "id")
