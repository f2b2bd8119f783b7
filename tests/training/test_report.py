import re

import numpy as np
import polars as pl
import pytest

from app.history.book import Book
from tests.browser import DESKTOP, PHONE, assert_fits, browser, watched  # noqa: F401
from tests.trained import trained
from training.pipeline import train
from training.report import render
from training.report.plots import wilson
from training.simulation import SECOND_PAPER, simulate

MARKUP = "<b>x</b> & $\\frac$ {{ 7 }} 中文"
SECTIONS = ("results", "segments", "cut-offs", "fairness", "importance")


def opened(page, folder, report):
    (folder / "report.html").write_text(report, encoding="utf-8")
    page.goto((folder / "report.html").as_uri())
    return page


def cells(page, selector):
    return [row.split("\t") for row in page.locator(f"{selector} tbody tr").all_inner_texts()]


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_report_stands_alone_and_fits_the_screen(browser, tmp_path, width):  # noqa: F811
    with watched(browser, width=width) as page:
        assert_fits(opened(page, tmp_path, trained().report))
        names = [f"{model}-{section}" for model in ("overdue", "default") for section in SECTIONS]
        for name in (*names, "data", "overdue-attention", "overdue-selection", "scorecard", "default-patterns"):
            assert page.locator(f"#{name} tbody tr, #{name} img").count(), name
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt)")
        assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
        assert "Only approved borrowers have outcomes" in page.inner_text("#limits")
        assert not re.search(r"\b(nan|inf)\b|B00\d{4}", page.inner_text("body"))


def test_the_tables_hold_the_test_samples_figures(browser, tmp_path):  # noqa: F811
    metrics, evaluated = trained().bundle.metrics["overdue"], trained().evaluated("overdue")
    with watched(browser) as page:
        opened(page, tmp_path, trained().report)
        assert float(page.locator("#summary strong").first.inner_text()) == pytest.approx(metrics["auc"], abs=0.0006)
        cut_offs, groups = cells(page, "#overdue-cut-offs"), cells(page, "#overdue-fairness")
    assert cut_offs[-1][2:] == ["100%", f"{metrics['test']['bad'] / metrics['test']['samples']:.1%}", "0%", "0%"]
    assert (cut_offs[4][0], cut_offs[4][2]) == (f"{evaluated['probability'].quantile(0.5, 'lower'):.2%}", "50%")
    female = evaluated.join(trained().rows["borrowers"], on="borrower_id").filter(
        pl.col("extras").str.contains("female")
    )
    assert [groups[0][column] for column in (0, 1, 4)] == [
        "female",
        f"{len(female):,}",
        f"{female['probability'].mean():.1%}",
    ]


def test_users_words_stay_text_and_a_missing_model_is_explained(browser, tmp_path):  # noqa: F811
    rows, policy = simulate(1_500, shape=SECOND_PAPER)
    long_word = "w" * 200
    rows["inquiries"] = rows["inquiries"].with_columns(
        pl.col("institution_type").replace({"p2p": MARKUP, "microloan": long_word})
    )
    extras = pl.col("extras").str.replace("female", "<i>she</i>").str.replace('"income"', '"<u>income</u>"')
    rows["borrowers"] = rows["borrowers"].with_columns(extras)
    policy = policy.updated({"background": ["<u>income</u>"], "inquiries": {"groups": {}}})
    with watched(browser, width=PHONE) as page:
        assert_fits(opened(page, tmp_path, render(train(Book.from_rows(rows, policy)))))
        text = page.inner_text("body")
        assert not page.locator("b, i, u").count()
    assert all(words in text for words in (MARKUP, "<i>she</i>", "<u>income</u>"))
    assert "Not built. It needs at least 50 bad outcomes" in text


def test_a_band_without_a_bad_outcome_still_has_an_interval():
    low, high = wilson(np.array([0.0, 0.5]), np.array([10, 100]))
    assert [*low, *high] == pytest.approx([0, 0.4038, 0.2775, 0.5962], abs=1e-4)
