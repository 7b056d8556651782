"""What is said of slices without blame, and when nothing is."""

import re

import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import spearmanr

from fourfold import evaluate

KINDS = ["probabilities", "raw scores", "decisions", "class scores", "classes", "quantities"]


def said(report, code):
    return [finding.message for finding in report.findings if finding.code == code]


def drawn(kind, rows=1200, seed=0, slices=4):
    """Arguments whose slices are all alike, and the column of outputs among them."""
    random = np.random.default_rng(seed)
    z, given = 2 * random.normal(size=(rows, 3)), {"by": {"site": np.arange(rows) % slices}}
    flags, classes = random.random(z.shape) < expit(z), (z + random.gumbel(size=z.shape)).argmax(1)
    role, output, truth = {
        "probabilities": ("score", expit(z[:, 0]), flags[:, 0]),
        "raw scores": ("score", z[:, 0], flags[:, 0]),
        "decisions": ("pred", z[:, 0] > 0, flags[:, 0]),
        "class scores": ("score", softmax(z, axis=1), classes),
        "classes": ("pred", z.argmax(axis=1), classes),
        "tags": ("pred", z > 0, flags),
        "quantities": ("pred", np.exp(z[:, 0] / 2), np.exp(z[:, 0] / 2 + z[:, 1] / 4)),
        "marks": ("grade", z[:, 0].round().clip(-2, 2), None),
        "passes": ("grade", z[:, 0] > 0, None),
    }[kind]
    return given | {role: output} | ({} if truth is None else {"truth": truth}), output


def design_of(name, rows):
    return {
        "weight": {"weight": np.random.default_rng(1).lognormal(0, 0.5, rows)},
        "cluster": {"cluster": np.arange(rows) // 12},
    }.get(name, {})


@pytest.mark.parametrize("design", ["plain", "weight", "cluster"])
@pytest.mark.parametrize("kind", [*KINDS, "tags", "marks", "passes"])
def test_a_constant_slice_is_named_unless_one_row_differs(kind, design):
    given, output = drawn(kind)
    given |= design_of(design, 1200)
    assert not said(evaluate(**given), "constant-slice")
    other = next(value.copy() for value in output if (value != output[2]).any())
    output[2::4] = output[2]
    report = evaluate(**given)
    (message,) = said(report, "constant-slice")
    assert message.startswith("Where site is 2 (300 rows), every ")
    assert not said(report, "no-lead")
    output[602] = other
    assert not said(evaluate(**given), "constant-slice")


@pytest.mark.parametrize(("rows", "named"), [(9, False), (10, True)])
def test_a_constant_takes_ten_rows_and_sets_no_slice_weak(rows, named):
    given, output = drawn("probabilities")
    given["by"]["site"][:rows], output[:rows] = 9, 0.5
    report = evaluate(**given)
    assert ["every score is 0.5" in text for text in said(report, "constant-slice")] == [
        True
    ] * named
    assert not any(size.weak for size in report.results.slices)


@pytest.mark.parametrize(("constant", "findings"), [(5, 3), (6, 0), (10, 0)])
def test_nothing_is_said_where_most_slices_are_constant(constant, findings):
    given, output = drawn("quantities", slices=10)
    site = given["by"]["site"]
    output[site < constant] = site[site < constant] + 0.5
    messages = said(evaluate(**given), "constant-slice")
    assert len(messages) == findings
    assert not findings or messages[-1].endswith("Likewise: site = 3 and site = 4.")


def test_decisions_and_grades_that_agree_by_luck_or_rightly_are_not_remarked():
    random, site = np.random.default_rng(0), np.arange(3000) % 100
    rare = random.random((2, 3000)) < 0.04
    assert (np.bincount(site, rare[1]) == 0).sum() > 10
    assert not said(evaluate(*rare, by=site), "constant-slice")
    assert not said(evaluate(grade=~rare[1], by=site), "constant-slice")
    given, output = drawn("classes")
    given["truth"][::4] = output[::4] = 1
    assert not said(evaluate(**given), "constant-slice")


@pytest.mark.parametrize("kind", ["probabilities", "class scores", "quantities"])
@pytest.mark.parametrize("memory", [10**6, 2**31])
def test_many_rows_within_and_past_the_memory_budget(kind, memory):
    given, output = drawn(kind, 200_000)
    output[1::4], output[2::4] = output[1], np.random.default_rng(1).permutation(output[2::4])
    report = evaluate(**given, memory=memory)
    (constant,), (guessing,) = said(report, "constant-slice"), said(report, "no-lead")
    assert "site is 1" in constant and "site is 2" in guessing
    assert ("sampled" in constant) == (memory == 10**6 and kind == "quantities")


@pytest.mark.parametrize("design", ["plain", "weight", "cluster"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_shuffled_slice_has_no_lead_and_a_right_one_has(kind, design):
    right = shuffled = 0
    for seed in range(10):
        given, output = drawn(kind, seed=seed)
        given |= design_of(design, 1200)
        right += bool(said(evaluate(**given), "no-lead"))
        output[3::4] = np.random.default_rng(seed).permutation(output[3::4])
        shuffled += [text[:15] for text in said(evaluate(**given), "no-lead")] == [
            "Where site is 3"
        ]
    assert right == 0 and shuffled >= 9


@pytest.mark.parametrize("kind", ["probabilities", "decisions", "quantities"])
def test_small_slices_and_useless_models_are_seldom_said_to_have_no_lead(kind):
    alarms = 0
    for seed in range(20):
        given, output = drawn(kind, 600, seed, slices=30)
        alarms += bool(said(evaluate(**given), "no-lead"))
        np.random.default_rng(seed).shuffle(output)
        alarms += bool(said(evaluate(**given), "no-lead"))
    assert alarms <= 3


def test_an_honestly_hard_slice_has_no_lead_and_is_not_weak():
    given, output = drawn("probabilities", 4000)
    random = np.random.default_rng(5)
    output[::4] = random.uniform(0.495, 0.505, 1000)
    given["truth"][::4] = random.random(1000) < output[::4]
    report = evaluate(**given)
    assert said(report, "no-lead") and not any(size.weak for size in report.results.slices)


def test_the_rank_correlation_is_spearman_s_and_counts_are_rows():
    given, output = drawn("quantities")
    output[3::4] = np.random.default_rng(0).permutation(output[3::4]).round()
    count = np.arange(1200) % 5 // 4 + 1
    (message,) = said(evaluate(**given, count=count), "no-lead")
    rho = spearmanr(*(c[3::4].repeat(count[3::4]) for c in (output, given["truth"]))).statistic
    assert f"rank correlation with the truth is {rho:.3f} (" in message


def test_each_column_s_gap_in_error_rates_is_a_finding_with_just_that_gap():
    random = np.random.default_rng(0)
    by = dict(zip(["a", "b", "c"], random.integers(2, size=(3, 20_000)), strict=True))
    score = expit(random.normal(size=20_000) + by["a"] - by["b"])
    truth = random.random(20_000) < score
    report = evaluate(truth, score=score, by=by)
    pattern = r"Where (.) is (.) .*, the (.*) rate is (.*), against (.*) where \1 is .\."
    gaps = [re.fullmatch(pattern, text).groups() for text in said(report, "rate-gap")]
    assert [gap[0] for gap in gaps] == ["a", "b"]
    for column, value, rate, *figures in gaps:
        among, inside = truth == (rate == "miss"), by[column] == int(value)
        wrong = (score >= 0.5) != truth
        assert figures == [f"{wrong[among & side].mean():.1%}" for side in (inside, ~inside)]
    assert not any(size.weak for size in report.results.slices)
