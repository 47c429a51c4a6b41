"""An output's Delta tables, and the runs that they hold."""
