"""Who the simulated borrowers are, and the hidden strain that drives what they do.

Each borrower lives on a clock of their own, in months of 30 days, from a year before their first loan. They join
at an even rate and leave again, so the borrowers who are active look alike from one month to the next.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from app.history.rows import pack_extras
from app.kernels import Flags, Floats, Ints
from training.simulation.shapes import Shape

DAY = 86_400_000_000
MONTH = 30
FIRST_LOAN_MONTH = 12
LAST_LOAN_MONTH = 36
MONTHS = 50
JOINING_DAYS = 48 * MONTH
NEVER = 2**30

EMPLOYMENT = {"permanent": -0.3, "contract": 0.1, "self-employed": 0.2, "casual": 0.6}  # and what each adds to risk
HOUSING = {"owner": -0.25, "tenant": 0.1, "with family": 0.15}

EPISODE_CHANCE = 0.07
EPISODE_STRAIN = 2.2
EPISODE_MONTHS = 10  # that a slide's strain lasts


class Episodes(NamedTuple):
    """Three months of shopping for credit, a month or two apart. Only their order tells a slide from a recovery."""

    borrower: Ints
    months: Ints  # three for each episode
    slide: Flags  # from banks to ever dearer lenders, and then into trouble; a recovery goes the other way


class Lives(NamedTuple):
    ids: pl.Series
    background: pl.DataFrame
    income: Floats
    first_day: Ints  # of month 0
    risk: Floats  # by month and borrower, in log-odds above an average, calm borrower
    shifted: Flags  # by month and borrower: behaviour has changed for the worse
    episodes: Episodes
    default_day: Ints  # from which nothing is paid, or NEVER

    def rows(self) -> pl.DataFrame:
        return pl.DataFrame({"borrower_id": self.ids, "extras": pack_extras(self.background)})


def draw_lives(
    ids: pl.Series, shape: Shape, last_joining_day: int, shift_day: int, random: np.random.Generator
) -> Lives:
    count = len(ids)
    employment = random.choice(len(EMPLOYMENT), count, p=[0.5, 0.2, 0.2, 0.1])
    housing = random.choice(len(HOUSING), count, p=[0.3, 0.5, 0.2])
    female = random.random(count) < 0.5
    wealth = random.standard_normal(count) - 0.2 * female
    income = np.round(2400 * np.exp(0.45 * wealth), -1)
    background = pl.DataFrame(
        {
            "income": pl.Series(income.astype(np.int64)).cast(pl.String).scatter(_some(count, 0.05, random), None),
            "employment": pl.Series(list(EMPLOYMENT)).gather(employment),
            "housing": pl.Series(list(HOUSING)).gather(housing),
            "sex": pl.Series(["male", "female"]).gather(female.astype(np.int8)),
        }
    )
    temperament = (
        0.6 * random.standard_normal(count)
        - 0.25 * wealth
        + np.array(list(EMPLOYMENT.values()))[employment]
        + np.array(list(HOUSING.values()))[housing]
    )
    first_day = last_joining_day - random.integers(0, JOINING_DAYS, count) - FIRST_LOAN_MONTH * MONTH
    shifted = np.arange(MONTHS)[:, None] >= (shift_day - first_day) / MONTH
    episodes = _draw_episodes(count, random)
    risk = _draw_strain(count, episodes, random)
    risk += temperament
    risk += shifted

    default_day = np.full(count, NEVER)
    for month in reversed(range(FIRST_LOAN_MONTH, MONTHS)):
        stops = random.logistic(size=count) < shape.default + 1.1 * risk[month]
        default_day[stops] = first_day[stops] + month * MONTH + 1
    return Lives(ids, background, income, first_day, risk, shifted, episodes, default_day)


def during(days: Ints, random: np.random.Generator) -> Ints:
    """A whole second within the business hours of each day."""
    return days.astype(np.int64) * DAY + random.integers(8 * 3600, 20 * 3600, len(days)) * 1_000_000


def _some(count: int, share: float, random: np.random.Generator) -> Ints:
    return np.flatnonzero(random.random(count) < share)


def _draw_episodes(count: int, random: np.random.Generator) -> Episodes:
    starts = _some(count * LAST_LOAN_MONTH, EPISODE_CHANCE, random)
    borrower, start = np.divmod(starts, LAST_LOAN_MONTH)
    months = start[:, None] + np.cumsum(random.integers(1, 3, (len(starts), 3)), axis=1) - 1
    # One at a time: two that overlap would hold both orders.
    apart = (np.diff(borrower, prepend=-1) > 0) | (np.diff(start, prepend=0) > 8)
    return Episodes(borrower[apart], months[apart], random.random(apart.sum()) < 0.5)


def _draw_strain(count: int, episodes: Episodes, random: np.random.Generator) -> Floats:
    strain = 0.5 * random.standard_normal((MONTHS, count), np.float32)
    for month in range(1, MONTHS):
        strain[month] = 0.8 * strain[month - 1] + 0.6 * strain[month]
    borrower, last_month = episodes.borrower[episodes.slide], episodes.months[episodes.slide, -1]
    for later in range(1, EPISODE_MONTHS + 1):
        within = last_month + later < MONTHS
        strain[last_month[within] + later, borrower[within]] += EPISODE_STRAIN
    return strain
