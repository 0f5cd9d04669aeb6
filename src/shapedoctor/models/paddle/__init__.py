"""Traces Paddle models."""
