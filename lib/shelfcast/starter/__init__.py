"""A first config, guessed from a data file."""
