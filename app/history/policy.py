"""The lender's definitions: the contents of `latecast.toml`."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from app import limits
from app.errors import BadSettings
from app.history.records import MONEY_SCALE
from app.history.words import column_name, plain_word

Column = Annotated[str, AfterValidator(column_name)]
Word = Annotated[str, AfterValidator(plain_word)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class InquirySettings(Section):
    """How patterns are mined. What is left out adapts to the data."""

    groups: dict[Word, tuple[Word, ...]] = Field({}, max_length=32)  # roll-ups of institution types, by name
    months: int | None = Field(None, ge=1, le=64)
    support: float | None = Field(None, gt=0, le=1)
    default_support: float | None = Field(None, gt=0, le=1)
    top_share: float | None = Field(None, gt=0, le=1)


class PointsScale(Section):
    """`points` stand for good-to-bad `odds`, and every `to_double` points double those odds."""

    points: float = 600
    odds: float = Field(50, gt=0)
    to_double: float = Field(20, gt=0)


class Policy(Section):
    timezone: str = "UTC"
    grace_days: int = Field(0, ge=0, le=365)
    tolerance: Decimal = Field(Decimal(0), ge=0, le=limits.AMOUNT, decimal_places=4)
    default_days: int = Field(90, ge=1, le=3650)
    default_horizon_days: int = Field(365, ge=1, le=3650)
    stale_days: int = Field(7, ge=1)
    score_retention_days: int | None = Field(None, ge=1, le=36500)  # stored scores are deleted after this long
    background: tuple[Column, ...] = ()
    indicators: tuple[Column, ...] = ()
    audit: tuple[Column, ...] = ()  # borrowers' columns for fairness checks, which no model may use
    dates: Literal["day-first", "month-first"] | None = None
    decimal: Literal["point", "comma"] | None = None
    data_until: date | None = None
    inquiries: InquirySettings = InquirySettings()
    points: PointsScale = PointsScale()
    reasons: dict[str, str] = {}  # a reason's code, and the lender's own wording
    tables: dict[str, dict[str, Any]] = {}  # how exports map to the tables; checked where files are read

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name == "UTC":
            return name
        zones = {zone.lower(): zone for zone in available_timezones() - {"localtime"}}
        if name.lower() not in zones:
            raise ValueError(f"{name!r} is not a time zone. Use a name such as 'Africa/Lagos'")
        return zones[name.lower()]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if both := sorted(set(self.audit) & set(self.background)):
            raise ValueError(f"{', '.join(both)} cannot be in both audit and background: no model may use audit")
        if self.default_days <= self.grace_days:
            raise ValueError("default_days must be more than grace_days")
        for names in (self.background, self.indicators, self.audit):
            if len(set(names)) < len(names):
                raise ValueError(f"a column is named twice in {list(names)}")
        return self

    @property
    def exact_tolerance(self) -> int:
        return int(self.tolerance * MONEY_SCALE)

    def updated(self, changes: dict[str, Any], source: str = "latecast.toml") -> "Policy":
        """This policy with the given settings. Omitted ones keep their values, within a section too."""
        merged = self.model_dump()
        for name, value in changes.items():
            kept = merged.get(name)
            merged[name] = kept | value if isinstance(kept, dict) and isinstance(value, dict) else value
        try:
            return Policy.model_validate(merged)
        except ValidationError as error:
            raise BadSettings("\n".join(f"{source}: {_describe(found)}" for found in error.errors())) from None


def _describe(error: Any) -> str:
    setting = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        return f"there is no setting {setting!r}. The settings are {', '.join(Policy.model_fields)}."
    cause = error["msg"].removeprefix("Value error, ")
    return f"{setting}: {cause}." if setting else f"{cause}."
