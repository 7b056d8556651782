"""What a report says about costs, and the costs that it refuses."""

from pathlib import Path

import numpy as np
import pytest

from fourfold import InputError, evaluate

CLAIMS = Path(__file__).parents[2] / "examples" / "randhie_big_claim_binary.csv"
TRUTH, SCORE = [0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]


def test_one_dear_miss_does_not_pull_the_held_out_interval_down():
    report = evaluate(data=CLAIMS, score="score_a", cost={"fp": 5, "fn": "amount"})
    best = report.results.thresholds[0]
    assert 0.8 * best.cost < best.held_out_low < best.held_out_cost


def test_the_conclusion_compares_the_cost_with_doing_without_a_model():
    report = evaluate([0, 0, 0, 1, 1], [0, 0, 1, 0, 1], cost={"fp": 2, "fn": 10})
    assert "cost 12 as predicted, against 6 for flagging all." in report.results.conclusion
    report = evaluate(list("aabc"), list("abbc"), cost=3 - 3 * np.eye(3))
    assert "cost 3 as predicted, against 6 for always answering a." in report.results.conclusion


@pytest.mark.parametrize(
    "options",
    [
        {"cost": {"fp": 1e307, "fn": 1}},
        {"cost": {"fp": 1, "fn": [1, 1, 1, 1e307]}},
        {"cost": [[0, 1e307], [1, 0]]},
        {"cost": {"fp": 1e40, "fn": 1e40}, "weight": [1e280] * 4},
    ],
)
def test_costs_that_would_overflow_are_refused(options):
    with pytest.raises(InputError, match=r"overflow|too large"):
        evaluate(TRUTH, score=SCORE, **options)
