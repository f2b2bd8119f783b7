"""Simulated applications for credit, at two kinds of bank and six kinds of other lender."""

import numpy as np
import polars as pl

from app.kernels import Ints
from training.simulation.lives import MONTH, MONTHS, Lives, during

BANKS = ("national bank", "local bank")
NON_BANKS = ("consumer finance", "auto finance", "online instalment", "cash advance", "microloan", "p2p")
TYPES = BANKS + NON_BANKS
TYPE_SHARES = (0.2, 0.14, 0.18, 0.06, 0.14, 0.1, 0.1, 0.08)
SLIDE = np.array([TYPES.index(name) for name in ("local bank", "microloan", "p2p")])
INSTITUTIONS_A_TYPE = 6


def draw_inquiries(lives: Lives, density: float, until: Ints, random: np.random.Generator) -> pl.DataFrame:
    """Each borrower's applications before their day in `until`: a trickle that grows with risk, and the episodes."""
    borrowers, months, types = [], [], []
    for month in range(MONTHS):
        active = np.flatnonzero(lives.first_day + month * MONTH < until)
        rates = density * np.exp(0.12 * lives.risk[month, active]) * (1 + lives.shifted[month, active])
        applicants = np.repeat(active, random.poisson(rates))
        borrowers.append(applicants)
        months.append(np.full(len(applicants), month))
        types.append(random.choice(len(TYPES), len(applicants), p=TYPE_SHARES))
    episodes = lives.episodes
    for stage in range(len(SLIDE)):
        bursts = 1 + random.poisson(0.5 + density / 2, len(episodes.borrower))
        borrowers.append(np.repeat(episodes.borrower, bursts))
        months.append(np.repeat(episodes.months[:, stage], bursts))
        types.append(np.repeat(np.where(episodes.slide, SLIDE[stage], SLIDE[-1 - stage]), bursts))

    borrower, kind = np.concatenate(borrowers), np.concatenate(types)
    day = lives.first_day[borrower] + np.concatenate(months) * MONTH + random.integers(0, MONTH, len(borrower))
    institution = kind * INSTITUTIONS_A_TYPE + random.integers(0, INSTITUTIONS_A_TYPE, len(kind))
    names = pl.Series([f"{name} {number + 1}" for name in TYPES for number in range(INSTITUTIONS_A_TYPE)])
    drawn = pl.DataFrame({"borrower": borrower, "date": during(day, random), "kind": kind, "institution": institution})
    drawn = drawn.filter(day < until[borrower]).sort("borrower", "date", "institution")
    return drawn.select(
        "date",
        borrower_id=lives.ids.gather(drawn["borrower"]),
        inquiry_id="Q" + pl.int_range(1, pl.len() + 1).cast(pl.String),
        institution_type=pl.Series(TYPES).gather(drawn["kind"]),
        institution_id=names.gather(drawn["institution"]),
    )
