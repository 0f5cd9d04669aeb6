"""Data checks: every source is reduced to a census of sample signatures."""
