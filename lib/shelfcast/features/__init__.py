"""Features for pooled and per-series learners, each written once."""
