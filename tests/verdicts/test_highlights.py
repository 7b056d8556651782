"""People get each finding once."""

import numpy as np
from samples import EXAMPLES, binary, codes, regression

from fourfold import evaluate


def test_a_threshold_that_is_too_high_is_one_highlight():
    report = evaluate(data=EXAMPLES / "big_claims.csv")
    assert {"imbalanced", "no-better-than-baseline", "class-never-predicted"} <= {*codes(report)}
    (said,) = report.results.highlights
    assert "the default threshold of 0.5 is too high" in said.message
    assert str(report).count("190 positives") == 1


def test_a_given_threshold_gets_no_advice_to_choose_one():
    report = evaluate(data=EXAMPLES / "big_claims.csv", threshold=0.05)
    assert not any("choose" in finding.message for finding in report.findings)


def test_a_lead_that_could_be_luck_is_not_blamed_on_the_threshold():
    data = binary(24, seed=4)
    assert not any(
        "threshold" in finding.message for finding in evaluate(data["y"], score=data["a"]).findings
    )


def test_models_share_a_highlight_only_if_it_says_the_same_of_both():
    y = regression()["y"]
    noise = np.random.default_rng(1).normal(size=len(y))
    report = evaluate(y, {"high": y + 9 + noise, "higher": y + 10 + noise, "low": y - 9 + noise})
    shared = [finding.models for finding in report.results.highlights if finding.code == "biased"]
    assert shared == [("high", "higher"), ("low",)]
    assert codes(report).count("biased") == 3
