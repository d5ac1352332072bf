from django.db import models


class Option(models.Model):
    """An option that the operator has changed; `core.options` knows the names and defaults."""

    name = models.CharField(max_length=64, primary_key=True)
    value = models.CharField(max_length=200)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Heartbeat(models.Model):
    name = models.CharField(max_length=32, primary_key=True)
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name


class SecretCheck(models.Model):
    """One row, which only the secret that this database was written with can decrypt."""

    encrypted_marker = models.TextField()

    def __str__(self) -> str:
        return "Secret check"
