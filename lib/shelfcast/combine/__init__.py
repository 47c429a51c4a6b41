"""From several models' backtests to one forecast with quantiles. NumPy only."""
