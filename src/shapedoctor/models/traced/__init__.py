"""What the tracers of Python models share: history for observed calls, and edits to source."""
