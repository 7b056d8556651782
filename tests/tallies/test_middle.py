"""Finding the middle without a sort changes no number."""

import numpy as np
import pytest
import samples

from fourfold import evaluate
from fourfold.kernels.sifting import Derived
from fourfold.metrics.fit import column_quantiles
from fourfold.tallies import joined_scores, middle

ROWS = 300_001
SHAPES = {
    "spread": lambda miss: miss,
    "ties": lambda miss: miss.round(),
    "no error": lambda miss: 0 * miss,
    "sorted": np.sort,
    "in step with the sample": lambda miss: miss + 99 * (np.arange(ROWS) % 19 == 0),
}


@pytest.mark.usefixtures("both_forms")
@pytest.mark.parametrize("extra", ["none", "weight", "count"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_report_equals_that_from_a_full_sort(shape, extra, monkeypatch):
    random = np.random.default_rng(0)
    truth, miss = random.lognormal(size=ROWS).round(2), SHAPES[shape](random.lognormal(size=ROWS))
    mass = np.ones(ROWS, int) if extra == "none" else random.integers(1, 4, ROWS)
    options = {"confidence": 1 - 1e-9} | ({} if extra == "none" else {extra: mass})
    found = middle.middle(Derived(miss), None if extra == "none" else mass * 1.0)
    assert (found is None) == (shape == "in step with the sample")
    preds = {"a": truth + miss, "b": truth - miss[::-1]}
    quick = evaluate(truth, preds, **options)
    assert quick["median_ae", "a"].value == np.median(np.abs(preds["a"] - truth).repeat(mass))
    monkeypatch.setattr(joined_scores, "middle", lambda values, weight: None)
    samples.assert_same(quick, evaluate(truth, preds, **options))


@pytest.mark.usefixtures("both_forms")
@pytest.mark.parametrize("share", [0, 0.01, 0.1, 0.5, 0.9, 1])
@pytest.mark.parametrize("weighted", [False, True])
def test_any_quantile_equals_that_of_repeated_rows(share, weighted):
    random = np.random.default_rng(1)
    values, weight = random.normal(size=ROWS), random.integers(3, size=ROWS) if weighted else None
    rows = values.repeat(weight) if weighted else values
    want = np.quantile(rows, share, method="averaged_inverted_cdf")
    assert column_quantiles(values, weight * 1.0 if weighted else None, share) == pytest.approx(
        want
    )
