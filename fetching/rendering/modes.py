from django.db import models


class Render(models.TextChoices):
    AUTO = "auto", "Only on pages that need it"
    ALWAYS = "always", "On every page"
    NEVER = "never", "Never"
