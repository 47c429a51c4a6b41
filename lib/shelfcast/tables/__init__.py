"""The output: its schemas, every Delta write, and what may go live."""
