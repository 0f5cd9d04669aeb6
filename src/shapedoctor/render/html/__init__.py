"""The report as one page that needs nothing else, not even a network."""

from shapedoctor.render.html.page import render_html

__all__ = ["render_html"]
