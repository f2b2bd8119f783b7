"""Simulated portfolios of any size, for the demo, the tests and the benchmarks."""

from training.simulation.portfolio import simulate
from training.simulation.shapes import FIRST_PAPER, LENDER, SECOND_PAPER, Shape

__all__ = ["FIRST_PAPER", "LENDER", "SECOND_PAPER", "Shape", "simulate"]
