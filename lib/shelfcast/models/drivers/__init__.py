"""A regression of demand on its drivers, shrunk from each series to its groups and to all."""
