"""Programs that follow the docs keep working: a tour of both APIs, against recorded answers.

`tour` knows the product only by HTTP, and `installation` only by its documented commands.
`python -m tests.contract` records anew.
"""
