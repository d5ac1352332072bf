from django.dispatch import Signal

# Sent with `account`, which is locked, in the transaction that adds a purchase's credits.
purchased = Signal()
