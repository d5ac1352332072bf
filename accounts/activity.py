from accounts.models import Account, Activity


def record(account: Account, description: str, actor: Account | None) -> None:
    Activity.objects.create(account=account, actor=actor, description=description)
