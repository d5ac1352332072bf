"""Django's migrations for the admin's log, under their own names.

Django's aim at whichever model signs in today. In 0.1.0 that was the account, and a backup from
then is loaded into the tables as they were, before there is any user.
"""
