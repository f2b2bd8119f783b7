"""Chooses a few features among very many, and makes a points scorecard of them."""

from training.selection.chain import Picks, Selection, select, select_columns
from training.selection.recipe import PAPER, Binning, Column, Recipe
from training.selection.scorecard import Scorecard, WoeRow, WoeTable

__all__ = [
    "PAPER",
    "Binning",
    "Column",
    "Picks",
    "Recipe",
    "Scorecard",
    "Selection",
    "WoeRow",
    "WoeTable",
    "select",
    "select_columns",
]
