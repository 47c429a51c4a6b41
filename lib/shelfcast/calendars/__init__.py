"""What the calendar does to demand: events, closures and clocks. NumPy only."""
