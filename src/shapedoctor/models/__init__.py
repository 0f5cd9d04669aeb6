"""Model checks: one graph, one blame, one repair search, and a reader or tracer per framework."""
