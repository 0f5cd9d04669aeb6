"""A model against the data that it will be fed, and against its loss."""

from shapedoctor.models.pairing.job import check

__all__ = ["check"]
