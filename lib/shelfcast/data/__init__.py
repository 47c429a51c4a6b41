"""From users' tables to a regular grid of series and periods."""
