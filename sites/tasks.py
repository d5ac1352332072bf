from sites import purge

purge.purge.register(every=24 * 3600)
