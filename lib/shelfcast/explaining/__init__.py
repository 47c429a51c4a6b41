"""The parts of a forecast and the effects of its drivers, from NumPy arrays."""
