"""Background work: leases, turns between tenants, bounded slices and paced purges."""
