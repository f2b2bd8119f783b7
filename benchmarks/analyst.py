"""What a careful analyst would build by hand: some 220 aggregates, with XGBoost or a logistic regression."""

import numpy as np
import polars as pl
import xgboost
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler

from app.features.context import Context
from app.history.moments import Moments
from app.history.policy import Policy
from app.history.records import NO_DAY
from app.history.words import NO_WORD
from app.kernels import Floats, Ints

_FIELDS = ("due_day", "event_day", "start_day", "loan", "step", "overdue", "days_overdue", "days_early")
_MONEY = ("due_amount", "paid_amount", "principal")


def aggregates(moments: Moments, policy: Policy) -> Floats:
    """A row for each moment. No label is used, so one call can serve every fold."""
    flagged = [moments.asked[name] for name in ("product", "lender")]
    flags = [column == code for column in flagged for code in _commonest(column)]
    context = Context.learn(moments, policy, {}).values(moments)
    everyone = pl.DataFrame({"moment": np.arange(len(moments))})
    parts = [
        everyone.join(part, on="moment", how="left", maintain_order="left").drop("moment").cast(pl.Float32).to_numpy()
        for part in (_repayments(moments), _inquiries(moments))
    ]
    table = np.column_stack([context, *flags, *parts]).astype(np.float32)
    table[np.isinf(table)] = np.nan
    varied = [len(np.unique(column)) > 1 for column in table.T]
    return np.ascontiguousarray(table[:, varied])


def xgboost_log_odds(train: Floats, labels: Ints, test: Floats) -> Floats:
    settings = {
        "objective": "binary:logistic",
        "eta": 0.02,
        "max_depth": 4,
        "min_child_weight": 10,
        "subsample": 0.8,
        "colsample_bytree": 0.4,
        "lambda": 5,
        "max_bin": 64,
        "nthread": 1,
    }
    booster = xgboost.train(settings, xgboost.DMatrix(train, labels), 200 if len(labels) < 10_000 else 350)
    return np.asarray(booster.inplace_predict(test, predict_type="margin"))


def logistic_log_odds(train: Floats, labels: Ints, test: Floats) -> Floats:
    present = ~np.isnan(train).all(axis=0)
    model = make_pipeline(
        QuantileTransformer(n_quantiles=100, subsample=None),
        SimpleImputer(add_indicator=True),
        StandardScaler(),
        LogisticRegressionCV(
            Cs=[0.001, 0.003, 0.01, 0.03], l1_ratios=[0], cv=3, scoring="neg_log_loss", use_legacy_attributes=False
        ),
    )
    return np.asarray(model.fit(train[:, present], labels).decision_function(test[:, present]))


def _commonest(codes: Ints, most: int = 8) -> list[int]:
    values, counts = np.unique(codes[codes != NO_WORD], return_counts=True)
    return [int(code) for code in values[np.argsort(-counts, kind="stable")[:most]]]


def _owners(offsets: Ints) -> Ints:
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def _repayments(moments: Moments) -> pl.DataFrame:
    owner = _owners(moments.instalment_offsets)
    extras: dict[str, Floats] = {}
    for index, words in enumerate(moments.indicator_words.T):
        extras |= {f"word_{index}_{code}": (words == code).astype(np.float32) for code in _commonest(words, 4)}
        if not np.isnan(moments.indicator_numbers[:, index]).all():
            extras[f"number_{index}"] = moments.indicator_numbers[:, index]
    columns = {name: np.ascontiguousarray(moments.instalments[name]) for name in (*_FIELDS, *_MONEY)}
    col = pl.col
    measures = {
        "flag": col("overdue") == 1,
        "late": col("days_overdue"),
        "timing": col("days_overdue") - col("days_early"),
        "due": col("due_amount"),
        "paid": col("paid_amount"),
        "principal": col("principal"),
        "share": pl.when(col("due_amount") > 0).then(col("paid_amount") / col("due_amount")),
        "use": pl.when(col("principal") > 0).then(col("due_amount") / col("principal")),
        "term": pl.when(col("start_day") != NO_DAY).then(col("due_day") - col("start_day")),
        "gap": col("event_day").diff().over("moment"),
    }
    steps = (
        pl.DataFrame({"moment": owner, "today": moments.asked["today"][owner], **columns, **extras}, nan_to_null=True)
        .filter("step")
        .with_columns(**{name: measure.cast(pl.Float32) for name, measure in measures.items()})
        .with_columns(age=col("today") - col("event_day"))
    )
    wanted = [pl.len(), col("loan").n_unique(), col("age").min(), col("age").max()]
    wanted += [col("age").filter(col("late") > days).min() for days in (0, 7, 30)]
    for name in measures:
        value = col(name)
        wanted += [value.get(-back, null_on_oob=True) for back in (1, 2, 3)]
        wanted += [value.last() - value.mean(), value.std(), value.tail(3).std()]
        for recent in (value.tail(3), value.tail(6), value):
            wanted += [recent.mean(), recent.min(), recent.max()]
    for name in extras:
        wanted += [col(name).last(), col(name).get(-2, null_on_oob=True), col(name).tail(3).mean(), col(name).mean()]
    for days in (30, 90, 180, 365):
        within = col("age") <= days
        wanted += [within.sum(), col("flag").filter(within).sum(), col("late").filter(within).max()]
        wanted += [col("timing").filter(within).mean(), col("paid").filter(within).sum()]
    wanted += [(col("late") > days).mean() for days in (3, 7, 30, 60)]
    return steps.group_by("moment").agg(each.alias(str(index)) for index, each in enumerate(wanted))


def _inquiries(moments: Moments) -> pl.DataFrame:
    owner = _owners(moments.inquiry_offsets)
    kinds = np.ascontiguousarray(moments.inquiries["institution_type"])
    age, count = moments.asked["today"][owner] - moments.inquiries["day"], moments.inquiries["count"].copy()
    col = pl.col
    wanted = [col("age").min(), col("age").max(), col("age").mean(), col("kind").n_unique()]
    wanted += [col("count").filter(col("age") <= days).sum() for days in (30, 90, 180, 365, 730, 36500)]
    for code in _commonest(kinds):
        same = col("kind") == code
        wanted += [col("count").filter(same & (col("age") <= days)).sum() for days in (180, 365, 36500)]
        wanted.append(col("age").filter(same).min())
    inquiries = pl.DataFrame({"moment": owner, "age": age, "kind": kinds, "count": count})
    return inquiries.group_by("moment").agg(each.alias(str(index)) for index, each in enumerate(wanted))
