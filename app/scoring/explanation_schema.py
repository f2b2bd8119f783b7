"""What an explanation holds, for the API's documentation."""

from pydantic import BaseModel, Field

from app.scoring.contract import Score


class Contribution(BaseModel):
    name: str = Field(description="Stable across releases.")
    text: str
    log_odds: float = Field(description="Above zero, it raises the risk.")
    code: str = Field(description="The group that it counts towards. An adverse group is a reason.")


class Feature(BaseModel):
    name: str
    text: str
    value: float | None = Field(description="Null where there was nothing to measure.")
    shown: str = Field(description='The value for people, such as "12", "yes", "never" or "no record".')


class Pattern(BaseModel):
    name: str
    text: str


class Reason(BaseModel):
    code: str = Field(examples=["late_repayments"])
    title: str = Field(examples=["Late repayments"])
    text: str = Field(examples=["2 of the last 5 repayments were late, the latest by 12 days (due 10 Mar 2026)."])
    driver: str | None = Field(description="The group's most adverse input and its value, unless `text` gives it.")
    log_odds: float


class Ranked(BaseModel):
    reasons: list[Reason] = Field(description="What counts against the borrower, the strongest first.")
    key_factors: list[Reason] = Field(description="The top four, and inquiries as a fifth if they count against.")


class ModelExplanation(Ranked):
    base: float = Field(description="The reference's log-odds. With the contributions, it sums to the score's.")
    contributions: list[Contribution] = Field(description="The most adverse first.")
    features: list[Feature] = Field(description="The values that the model was given, apart from the sequence.")
    patterns: list[Pattern] = Field(description="The model's inquiry patterns that the borrower matches.")


class Reasons(Ranked):
    """`reasons` and `key_factors` rank both models' reasons together."""

    overdue: ModelExplanation | None
    default: ModelExplanation | None


class Explanation(Reasons, Score):
    scored_at: str = Field(description="When the score was made.")
