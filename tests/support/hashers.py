from django.contrib.auth.hashers import PBKDF2PasswordHasher


class QuickHasher(PBKDF2PasswordHasher):
    """The product's algorithm, so that a service started by a test accepts these passwords."""

    iterations = 1
