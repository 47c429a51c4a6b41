"""What a planner asks of a stored run: why, what if, and what needs attention."""
