"""Figures of results. The command amsa-plot saves what `figure` returns."""

from ._figure import figure

__all__ = ["figure"]
