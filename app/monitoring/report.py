"""What a check finds. A figure that its samples do not define is null."""

import math
from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

Figure = Annotated[float | None, AfterValidator(lambda x: None if x is None or math.isnan(x) else round(x, 6))]


class Kind(StrEnum):
    SCORE_DRIFT = "score_drift"
    FEATURE_DRIFT = "feature_drift"
    MISSING_VALUES = "missing_values"
    RISK_LEVEL = "risk_level"
    CALIBRATION = "calibration"
    RANKING = "ranking"
    STALE_FEED = "stale_feed"


class Alarm(BaseModel):
    kind: Kind
    model: str | None = Field(description="Null for the feed.")
    month: str
    text: str


class FeatureDrift(BaseModel):
    name: str
    text: str
    psi: Figure
    missing: Figure
    missing_in_training: Figure
    alarm: bool


class Drift(BaseModel):
    borrowers: int = Field(description="In the sample, each by their last score of the month.")
    mean_probability: Figure
    psi: Figure = Field(description="Of the probabilities, against training. Null for too few borrowers.")
    features: list[FeatureDrift] = Field(description="Alarms first, then by PSI. Empty for too few borrowers.")


class Results(BaseModel):
    """Of each sampled borrower's first score of the month."""

    known: int
    bad: int
    pending: int
    no_outcome: int = Field(description="Never booked, withdrawn, or already decided when it was scored.")
    provisional: bool = Field(description="Outcomes stated early stand beside pending ones, so no alarm is raised.")
    predicted: Figure = Field(description="The mean probability where the outcome is known.")
    actual: Figure
    auc: Figure
    ks: Figure
    calibration_error: Figure


class Group(BaseModel):
    group: str
    samples: int
    approval_rate: Figure
    approval_ratio: Figure = Field(description="To the most approved group's rate.")
    disadvantaged: bool = Field(description="The ratio is under four fifths.")
    known: int
    bad: int
    predicted: Figure
    auc: Figure
    calibration_error: Figure


class ModelMonth(BaseModel):
    drift: Drift
    results: Results
    auc_in_training: Figure
    cut_off: Figure = Field(description="The highest probability that counts as an approval in `fairness`.")
    fairness: dict[str, list[Group]] = Field(description="By audit column.")
    alarms: list[Alarm] = Field(description="Raised by this month, whether or not they still stand.")


class Month(BaseModel):
    month: str = Field(description="Of the scores' `as_of`.")
    model_version: str
    scores: int
    feed_lag_days: Figure = Field(description="The longest that a check has seen among these scores.")
    notices: dict[str, int]
    models: dict[str, ModelMonth]


class Report(BaseModel):
    checked_at: str
    live_version: str | None
    latest_news: str | None = Field(description="The latest payment or status in the ledger.")
    feed_lag_days: Figure
    outcomes_until: str | None = Field(description="The last day whose outcomes the ledger shows.")
    alarms: list[Alarm] = Field(description="Those that stand.")
    months: list[Month] = Field(description="Oldest first.")
