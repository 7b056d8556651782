"""Reports for the rendering tests, each made once."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import fourfold

EXAMPLES = Path(__file__).parents[2] / "examples"
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]

AWKWARD = [
    "<b>bold</b>",
    "</script><script>document.title='ran'</script>",
    "$\\x{$",
    "[/bold]",
    "a|b",
    "=1+1",
    "\x1b[31mred\x1b]0;title\x07",
    "汉字标签",
    "x" * 199 + "1",
    "x" * 199 + "2",
    "_@octocat #12",
]


@pytest.fixture(scope="session")
def claims_options():
    return {
        "data": EXAMPLES / "randhie_big_claim_binary.csv",
        "cost": {"fp": 5, "fn": "amount"},
    }


@pytest.fixture(scope="session")
def claims(claims_options):
    """Two models of a rare class, with costs and slices."""
    scores = ["score_a", "score_b"]
    return fourfold.evaluate(
        "y_true", score=scores, by=["site", "health"], **claims_options
    ).results


@pytest.fixture(scope="session")
def given(claims_options):
    """The same at a threshold that the caller gave."""
    options = {"score": ["score_a", "score_b"], "by": "site", "threshold": 0.5}
    return fourfold.evaluate("y_true", **options, **claims_options).results


@pytest.fixture(scope="session")
def one_model(claims_options):
    return fourfold.evaluate("y_true", score="score_a", data=claims_options["data"]).results


@pytest.fixture(scope="session")
def worked():
    return fourfold.evaluate([0] * 5 + [1] * 5, [0, 1, 0, 0, 0, 1, 0, 1, 1, 1]).results


@pytest.fixture(scope="session")
def digits():
    data = EXAMPLES / "digits_multiclass_text.csv"
    return fourfold.evaluate("y_true", "pred_a", score="proba_a_*", data=data).results


@pytest.fixture(scope="session")
def spend():
    data = EXAMPLES / "randhie_spend_regression.csv"
    return fourfold.evaluate("y_true", ["pred_a", "pred_b"], by="health", data=data).results


@pytest.fixture(scope="session")
def thousand():
    """1,000 classes, of which 66 is most often taken for 68."""
    random = np.random.default_rng(0)
    truth = np.repeat(np.arange(1000), 30)
    pred = np.where(random.random(len(truth)) < 0.75, truth, random.integers(0, 1000, len(truth)))
    pred[truth == 66] = 68
    return fourfold.evaluate(truth, pred, task="multiclass").results


@pytest.fixture(scope="session")
def six():
    """Six models with long names, of which "xl" is the best."""
    random = np.random.default_rng(0)
    truth = random.integers(0, 2, 2000)
    skills = {"small": 2, "base": 1, "large": 3, "xl": 6, "wide": 4, "deep": 5}
    scores = {
        f"acme-research/gradient-boosted-trees-{size}-tuned-2024": 1
        / (1 + np.exp(random.normal(0.22 * skill * (1 - 2 * truth))))
        for size, skill in skills.items()
    }
    return fourfold.evaluate(truth, score=scores).results


@pytest.fixture(scope="session")
def intents():
    """Three models of 60 classes with long names."""
    random = np.random.default_rng(0)
    names = np.array([f"balance_not_updated_after_bank_transfer_{k}" for k in range(60)])
    truth = random.integers(0, 60, 2000)
    preds = {model: names[(truth + random.integers(0, 3, 2000)) % 60] for model in "abc"}
    return fourfold.evaluate(names[truth], preds).results


@pytest.fixture(scope="session")
def grades():
    return fourfold.evaluate(grade=[1, 1, 0] * 30).results


@pytest.fixture(scope="session")
def tags():
    random = np.random.default_rng(1)
    truth = random.random((200, 3)) < 0.4
    pred = truth ^ (random.random(truth.shape) < [0.05, 0.4, 0.1])
    return fourfold.evaluate(truth.astype(int), pred.astype(int)).results


@pytest.fixture(scope="session")
def awkward_labels():
    return AWKWARD


@pytest.fixture(scope="session")
def awkward():
    """Markup of every kind as the classes, the slices, and the names of models and columns."""
    random = np.random.default_rng(2)
    truth = random.choice(AWKWARD, 600)
    data = {AWKWARD[1]: truth.tolist(), AWKWARD[2]: random.choice(AWKWARD, 600).tolist()}
    for model, right in ((AWKWARD[0], 0.8), (AWKWARD[10], 0.05)):
        guess = random.choice(AWKWARD[:4], 600)
        data[model] = np.where(random.random(600) < right, truth, guess).tolist()
    models = [AWKWARD[0], AWKWARD[10]]
    return fourfold.evaluate(AWKWARD[1], models, by=AWKWARD[2], data=data).results


@pytest.fixture(scope="session")
def awkward_scores():
    """The same for a binary report, which has a slider and curves."""
    random = np.random.default_rng(3)
    positive = random.random(200) < 0.4
    truth = np.where(positive, AWKWARD[1], AWKWARD[2]).tolist()
    scores = {name: (positive + 2 * random.random(200)) / 3 for name in (AWKWARD[10], AWKWARD[2])}
    return fourfold.evaluate(truth, score=scores, positive=AWKWARD[1]).results


@pytest.fixture(scope="session")
def forecasts():
    """Three models of eight series with long names, of which the last model is the best."""
    random = np.random.default_rng(4)
    truth = random.normal(20, 5, 240)
    noises = {"AutoNHITS": 3, "AutoTFT": 2, "AutoDeepAR": 1}
    data = {model: truth + random.normal(0, noise, 240) for model, noise in noises.items()}
    data |= {"unique_id": [f"FOODS_3_001_CA_{k // 30}" for k in range(240)], "y": truth}
    data["ds"] = np.datetime64("2016-03-01") + np.arange(240) % 30
    return fourfold.evaluate(data=data, by="unique_id", mistakes=3).results


@pytest.fixture(scope="session")
def months():
    """Two runs of 900 and 1,500 rows, whose best F1 is far from 0.5."""
    random, runs = np.random.default_rng(5), {}
    for name, size in ("jan", 900), ("feb", 1500):
        truth = (random.random(size) < 0.2) * 1
        score = 1 / (1 + np.exp(random.normal(3 - 1.5 * truth)))
        runs[name] = {"y_true": truth, "score": score, "region": np.arange(size) % 3}
    return fourfold.compare(runs, by="region").results


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if program is None:
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)
