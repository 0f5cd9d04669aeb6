"""Diagnoses from crash logs, with no framework installed."""
