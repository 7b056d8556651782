"""Numbers and names, as sentences and tables write them."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fourfold import evaluate
from fourfold.formulas.declaration import Description
from fourfold.wording import number, shortened, title, width, wrap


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
def test_a_name_in_a_title_keeps_its_capital(name):
    about = Description(name="new", title=name, meaning="", needs=())
    assert title(about) == name
    assert title(replace(about, title="Macro F1")) == "macro F1"


@given(st.lists(st.text("ab-_ 汉", max_size=40), max_size=8), st.integers(8, 20))
@settings(derandomize=True)
def test_shortened_names_fit_and_differ_where_the_whole_ones_do(texts, most):
    short = shortened(texts, most)
    assert all(width(text) <= most for text in short)
    assert len(set(short)) == len(set(texts)) == len(set(zip(texts, short, strict=True)))
    assert all(a == b for a, b in zip(texts, short, strict=True) if width(a) <= most)


def test_shortened_names_keep_the_words_in_which_they_differ():
    names = [f"acme/boosted-trees-{size}-tuned-on-all-of-2024" for size in ("small", "large")]
    assert shortened(names, 16) == ["…small…", "…large…"]
    names = [f"{maker}-70B-instruct-{k}-shot-long-prompt" for maker in ("ab", "cd") for k in "05"]
    for short, name in zip(shortened(names, 14), names, strict=True):
        assert short.startswith(name[:2]) and name[16] in short[5:]


def test_long_names_stay_apart_in_sentences():
    truth = np.arange(100) % 2
    stem = "an-owner/a-large-language-model-70B-instruct-with-a-long-prompt-"
    report = evaluate(truth, {stem + "v1": 1 - truth, stem + "v2": truth})
    assert 0 < report.results.conclusion.index("v2") < report.results.conclusion.index("v1")


def test_a_threshold_is_never_rounded_in_a_sentence():
    report = evaluate([0, 1] * 20, score=[0.1, 0.9] * 20, threshold=0.99999999999999)
    assert "Flagged at score >= 0.99999999999999." in report.results.setup
    assert any("0.99999999999999" in finding.message for finding in report.findings)


@pytest.mark.parametrize("room", [-5, 0, 1])
def test_a_line_without_room_still_takes_a_character(room):
    assert wrap("ab 汉字", room) == ["a", "b", "汉", "字"]
