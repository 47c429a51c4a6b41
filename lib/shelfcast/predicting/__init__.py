"""The third verb: one grouped pass from prepared series to the rows of every table."""
