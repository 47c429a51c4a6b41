"""The second verb: pooled models, the blend and its quantiles, learned from a sample."""
