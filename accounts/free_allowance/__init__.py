"""What a tenant may use without paying: so many fetches a day, and so much storage.

It has nothing to do with a managed customer's allowance, which is a balance of credits.
"""
