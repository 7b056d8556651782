"""Slices that are estimated at once get what each would get alone."""

import numpy as np
import pytest

from fourfold import evaluate
from fourfold.formulas.catalogue import METRICS
from fourfold.stats.count_estimator import LabelEstimator
from fourfold.stats.estimator import Estimator
from fourfold.stats.rank_estimator import RankEstimator

ROWS = 1500
FAMILIES = ["f2", "recall_at_precision_0.8"]


def binary(random, group):
    logits = 2 * random.normal(size=ROWS)
    truth = logits + random.logistic(size=ROWS) > 0
    truth[group == 1], truth[group == 2] = True, False
    return truth, logits


def arguments(kind, random, group):
    if kind in ("classes", "listed classes", "ordinal"):
        truth = random.integers(4, size=ROWS) * (group != 1)
        pred = np.where(random.random(ROWS) < 0.7, truth, random.integers(5, size=ROWS))
        more = {"labels": range(4)} if kind == "listed classes" else {}
        return {
            "truth": truth,
            "pred": pred,
            "task": "ordinal" if kind == "ordinal" else "multiclass",
            **more,
        }
    if kind == "quantities":
        truth = random.lognormal(size=ROWS) * (group != 1) + 1e4 * (group == 3)
        return {"truth": truth, "pred": {m: truth + random.lognormal(size=ROWS) for m in "ab"}}
    if kind == "grades":
        return {"grade": {"a": random.random(ROWS) < 0.7, "b": random.random(ROWS) < 1 / group}}
    if kind == "class scores":
        return {"truth": random.integers(3, size=ROWS), "score": random.dirichlet(np.ones(3), ROWS)}
    truth, logits = binary(random, group)
    chance = 1 / (1 + np.exp(-logits))
    outputs = {"logits": {"logits": logits}, "ties": {"score": chance.round(1).astype("f4")}}
    return {"truth": truth, **outputs.get(kind, {"score": {"a": chance, "b": chance**2}})}


@pytest.mark.parametrize("design", ["plain", "weight", "count", "cluster"])
@pytest.mark.parametrize(
    "kind",
    [
        "scores",
        "ties",
        "logits",
        "classes",
        "listed classes",
        "ordinal",
        "class scores",
        "quantities",
        "grades",
    ],
)
def test_every_metric_is_the_same_at_once_and_alone(kind, design, monkeypatch):
    random = np.random.default_rng(0)
    group = np.minimum(random.geometric(0.3, ROWS), 25)  # down to single rows
    extras = {"weight": random.lognormal(size=ROWS), "count": random.integers(1, 4, ROWS)}
    extras["cluster"] = random.integers(30, size=ROWS)
    given = (
        arguments(kind, random, group)
        | {"by": group}
        | ({} if design == "plain" else {design: extras[design]})
    )

    def applies(name):
        try:
            return name in evaluate(metrics=[name], **{**given, "by": None}).results.about
        except ValueError:
            return False

    given["metrics"] = list(filter(applies, [*METRICS, *FAMILIES]))
    at_once = evaluate(**given).results
    for estimator in (Estimator, LabelEstimator, RankEstimator):
        monkeypatch.setattr(estimator, "takes_slices", lambda *_: False)
    alone = evaluate(**given).results
    pairs = [*zip(at_once.metrics, alone.metrics, strict=True)]
    pairs += zip(at_once.slice_differences, alone.slice_differences, strict=True)
    for ours, theirs in pairs:
        assert [x for x in ours if isinstance(x, str | tuple)] == [
            x for x in theirs if isinstance(x, str | tuple)
        ]
        numbers = (
            np.array([x for x in row[3:] if not isinstance(x, str | tuple)], float)
            for row in (ours, theirs)
        )
        assert np.allclose(*numbers, rtol=1e-6, atol=1e-9, equal_nan=True), (ours, theirs)
