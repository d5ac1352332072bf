from collections import Counter

from submissions.models import Status, Submission

SHOP = "https://shop.example.com"


def pages(count, base=f"{SHOP}/", first=0):
    return [f"{base}page-{number}" for number in range(first, first + count)]


def statuses():
    return Counter(
        Status(value).name for value in Submission.objects.values_list("status", flat=True)
    )


def reasons():
    return set(Submission.objects.exclude(reason="").values_list("reason", flat=True))


def submissions_to(stand_in):
    return sum(map(stand_in.is_submission, stand_in.calls))
