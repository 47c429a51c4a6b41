"""The audit compares each row with what the rest of the data says, before any feature is built."""
