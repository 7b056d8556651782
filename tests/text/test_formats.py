"""Numbers and names, as sentences and tables write them."""

import math
from dataclasses import replace

import numpy as np
import pytest

from fourfold import evaluate
from fourfold.formulas.catalogue import METRICS
from fourfold.text.formats import number, title


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (999.96, "1,000"),
        (-7.9e-05, "-0.000079"),
        (2e-09, "2e-09"),
        (1.5e300, "1.5e+300"),
        (math.inf, ">1e+308"),
        (math.nan, "undefined"),
    ],
)
def test_numbers_read_plainly(value, text):
    assert number(value) == text


@pytest.mark.parametrize("name", ["Youden's J", "Jaccard index", "Brier score", "ROC AUC"])
def test_a_name_in_a_title_keeps_its_capital(name, monkeypatch):
    monkeypatch.setitem(METRICS, "new", replace(METRICS["recall"], title=name))
    assert title("new") == name
    assert title("f1_macro") == "macro F1"


def test_long_names_stay_apart_in_sentences():
    truth = np.arange(100) % 2
    stem = "an-owner/a-large-language-model-70B-instruct-with-a-long-prompt-"
    report = evaluate(truth, {stem + "v1": 1 - truth, stem + "v2": truth})
    better, worse = report.results.conclusion.split(". ")[0].split(" is clearly better than ")
    assert better.endswith("v2") and worse.endswith("v1")


def test_a_threshold_is_never_rounded_in_a_sentence():
    report = evaluate([0, 1] * 20, score=[0.1, 0.9] * 20, threshold=0.99999999999999)
    assert "Flagged at score >= 0.99999999999999." in report.results.setup
    assert "at threshold 0.99999999999999," in report.findings[-1].message
