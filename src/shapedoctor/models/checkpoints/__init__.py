"""A model against saved weights: which keys do not fit, and why."""

from shapedoctor.models.checkpoints.compare import check

__all__ = ["check"]
