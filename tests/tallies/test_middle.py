"""Finding the middle without a sort changes no number."""

import numpy as np
import pytest
import samples

from fourfold import evaluate
from fourfold.tallies import middle, ranks

ROWS = 300_001
SHAPES = {
    "spread": lambda miss: miss,
    "ties": lambda miss: miss.round(),
    "no error": lambda miss: 0 * miss,
    "sorted": np.sort,
    "in step with the sample": lambda miss: miss + 99 * (np.arange(ROWS) % 19 == 0),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_report_equals_that_from_a_full_sort(shape, monkeypatch):
    random = np.random.default_rng(0)
    truth, miss = random.lognormal(size=ROWS).round(2), SHAPES[shape](random.lognormal(size=ROWS))
    found = middle.middle(lambda part: miss[part], ROWS)
    assert (found is None) == (shape == "in step with the sample")
    preds = {"a": truth + miss, "b": truth - miss[::-1]}
    quick = evaluate(truth, preds, confidence=1 - 1e-9)
    assert quick["median_ae", "a"].value == np.median(np.abs(preds["a"] - truth))
    monkeypatch.setattr(ranks, "middle", lambda *_: None)
    samples.assert_same(quick, evaluate(truth, preds, confidence=1 - 1e-9))
