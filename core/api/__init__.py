from django.urls import register_converter


class IdConverter:
    """`<id:name>` matches only what fits a 64-bit column, so that a larger id is not found."""

    regex = "[0-9]{1,18}"

    def to_python(self, value: str) -> int:
        return int(value)

    def to_url(self, value: object) -> str:
        return str(value)


register_converter(IdConverter, "id")
