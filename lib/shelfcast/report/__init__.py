"""One HTML page for each run."""
