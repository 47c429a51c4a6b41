"""What planners need beyond a number per period. NumPy only."""
