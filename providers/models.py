from typing import Any

from django.db import models
from django.utils import timezone

from core.encryption import decrypt, encrypt
from providers.adapter import Adapter
from providers.registry import SANDBOX, adapter_class


class Provider(models.Model):
    kind = models.CharField(max_length=50)
    name = models.CharField(max_length=100)
    is_active = models.BooleanField("active", default=True)
    position = models.IntegerField(default=0, help_text="Lower goes first.")
    max_in_flight = models.PositiveIntegerField(
        "calls at once", null=True, blank=True, help_text="Overrides the adapter's own limit."
    )
    encrypted_config = models.TextField(editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        ordering = ["position", "id"]
        constraints = [
            models.UniqueConstraint(
                fields=["kind"], condition=models.Q(kind=SANDBOX), name="one_sandbox"
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def config(self) -> dict[str, Any]:
        return decrypt(self.encrypted_config) if self.encrypted_config else {}

    @config.setter
    def config(self, value: dict[str, Any]) -> None:
        self.encrypted_config = encrypt(value)

    @property
    def adapter_class(self) -> type[Adapter]:
        return adapter_class(self.kind)
