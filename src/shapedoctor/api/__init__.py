"""The public functions: they recognise targets and hand each to its checker."""
