"""The fourth verb: write the tables, pass the gate, and go live in one commit."""
