"""After a restore, the queue holds URLs that may have gone out already.

`pause` stops deliveries, `search` finds what paid providers were sent since the backup, and
`release` lets the rest go.
"""
