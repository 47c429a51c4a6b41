"""Running models from each cut-off, with a fallback wherever one cannot serve. NumPy only."""
