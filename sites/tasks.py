from sites import purge

purge.purge.register(every=6 * 3600)
