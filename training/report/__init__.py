"""The training report: one HTML file, with its plots and styles inside, to approve a model from."""

from training.report.page import render

__all__ = ["render"]
