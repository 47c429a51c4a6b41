"""The first verb: from the user's tables to an audited row per series."""
