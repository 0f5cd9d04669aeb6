"""Traces PyTorch models."""
