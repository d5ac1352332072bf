"""For migrations that move or rename a model, so that the admin's history stays with it."""

from typing import Any

from django.db import migrations


def follow(moves: dict[str, str]) -> migrations.RunPython:
    """`moves` gives each old label, such as `providers.site`, its new one."""

    def relabel(apps: Any, labels: dict[str, str]) -> None:
        types = apps.get_model("contenttypes", "ContentType").objects
        for old, new in labels.items():
            (old_app, old_model), (app, model) = old.split("."), new.split(".")
            types.filter(app_label=old_app, model=old_model).update(app_label=app, model=model)

    back = {new: old for old, new in moves.items()}
    return migrations.RunPython(
        lambda apps, _: relabel(apps, moves), lambda apps, _: relabel(apps, back)
    )
