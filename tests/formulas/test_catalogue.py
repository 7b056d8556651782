"""Every declared metric, against an independent formula and the slope of its own values."""

import numpy as np
import pytest
import samples
from pytest import approx
from scipy import special, stats
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression

from fourfold import Evaluator, InputError, evaluate
from fourfold.formulas.catalogue import ALIASES, METRICS, find
from fourfold.stats.evaluation import ModelEvaluation


def best(sought, held, level):
    def read(y, score, sample_weight):
        fpr, tpr, _ = sk.roc_curve(y, score, sample_weight=sample_weight, drop_intermediate=False)
        tp, fp = tpr[1:] * (sample_weight @ y), fpr[1:] * (sample_weight @ (1 - y))
        rates = {"recall": tpr[1:], "specificity": 1 - fpr[1:], "precision": tp / (tp + fp)}
        return rates[sought][rates[held] >= level].max(initial=0)

    return read


def ks(y, score, sample_weight):
    fpr, tpr, _ = sk.roc_curve(y, score, sample_weight=sample_weight)
    return abs(tpr - fpr).max()


def ece(y, score, sample_weight):
    gaps = np.bincount(
        np.searchsorted(np.arange(1, 10) / 10, score, "right"), sample_weight * (y - score)
    )
    return abs(gaps).sum() / sample_weight.sum()


def slope(y, score, sample_weight):
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
    kept = (score > 0) & (score < 1)
    return model.fit(special.logit(score[kept, None]), y[kept], sample_weight[kept]).coef_.item()


def mean_of(value):
    return lambda y, pred, sample_weight: np.average(value(y, pred), weights=sample_weight)


def given(function, **options):
    return lambda *columns, **weight: function(*columns, **options, **weight)


def decided(function, **options):
    return lambda y, score, **weight: function(y, (score >= 0.5) * 1, **options, **weight)


def likeliest(function, **options):
    return lambda y, score, **weight: function(y, score.argmax(axis=1), **options, **weight)


REFERENCES = {
    "binary": {
        "precision": decided(sk.precision_score),
        "recall": decided(sk.recall_score),
        "specificity": decided(sk.recall_score, pos_label=0),
        "false_alarm_rate": lambda *a, **k: 1 - decided(sk.recall_score, pos_label=0)(*a, **k),
        "flagged": mean_of(lambda y, score: score >= 0.5),
        "npv": decided(sk.precision_score, pos_label=0),
        "f1": decided(sk.f1_score),
        "f2": decided(sk.fbeta_score, beta=2),
        "f0.5": decided(sk.fbeta_score, beta=0.5),
        "iou": decided(sk.jaccard_score),
        "lr_positive": lambda *a, **k: decided(sk.class_likelihood_ratios)(*a, **k)[0],
        "lr_negative": lambda *a, **k: decided(sk.class_likelihood_ratios)(*a, **k)[1],
        "roc_auc": sk.roc_auc_score,
        "gini": lambda *a, **k: 2 * sk.roc_auc_score(*a, **k) - 1,
        "average_precision": sk.average_precision_score,
        "ks": ks,
        "recall_at_precision_0.9": best("recall", "precision", 0.9),
        "recall_at_specificity_0.9": best("recall", "specificity", 0.9),
        "precision_at_recall_0.9": best("precision", "recall", 0.9),
        "brier": sk.brier_score_loss,
        "ece": ece,
        "calibration_slope": slope,
    },
    "multiclass": {
        "accuracy": likeliest(sk.accuracy_score),
        "balanced_accuracy": likeliest(sk.balanced_accuracy_score),
        "precision_macro": likeliest(sk.precision_score, average="macro"),
        "recall_macro": likeliest(sk.recall_score, average="macro"),
        "f1_macro": likeliest(sk.f1_score, average="macro"),
        "f1_weighted": likeliest(sk.f1_score, average="weighted"),
        "f1_micro": likeliest(sk.f1_score, average="micro"),
        "iou_macro": likeliest(sk.jaccard_score, average="macro"),
        "mcc": likeliest(sk.matthews_corrcoef),
        "kappa": likeliest(sk.cohen_kappa_score),
        "quadratic_kappa": likeliest(sk.cohen_kappa_score, weights="quadratic"),
        "log_loss": sk.log_loss,
        "perplexity": lambda *a, **k: np.exp(sk.log_loss(*a, **k)),
        "top_k_accuracy": sk.top_k_accuracy_score,
        "top_3_accuracy": given(sk.top_k_accuracy_score, k=3),
    },
    "regression": {
        "mae": sk.mean_absolute_error,
        "rmse": sk.root_mean_squared_error,
        "mse": sk.mean_squared_error,
        "r2": sk.r2_score,
        "max_error": lambda y, pred, sample_weight: sk.max_error(y, pred),
        "bias": mean_of(lambda y, pred: pred - y),
        "mape": sk.mean_absolute_percentage_error,
        "wape": lambda y, pred, sample_weight: sample_weight @ abs(pred - y) / (sample_weight @ y),
        "smape": mean_of(lambda y, pred: 2 * abs(pred - y) / (y + pred)),
        "rmsle": sk.root_mean_squared_log_error,
        "pinball_0.9": given(sk.mean_pinball_loss, alpha=0.9),
        "poisson_deviance": sk.mean_poisson_deviance,
        "gamma_deviance": sk.mean_gamma_deviance,
        "median_ae": sk.median_absolute_error,
    },
    "grade": {"grade": mean_of(lambda y, grade: grade)},
}
STEPWISE = ("recall_at_", "precision_at_", "median_ae", "max_error", "ece")
"""These have no slope along a row's weight, or no interval."""

tasks = pytest.mark.parametrize("task", REFERENCES)


def rows_of(task, rows=400, seed=0):
    """Truth, two models' outputs, and weights."""
    if task == "multiclass":
        data = samples.multiclass(rows, seed, classes=5)
        return np.unique(data["y"], return_inverse=True)[1], data["pa"], data["pb"], data["w"]
    data = (samples.binary if task == "binary" else samples.regression)(rows, seed)
    return data["y"], data["a"], data["b"], data["w"]


def columns(task, y, **outputs):
    role = {"regression": "pred", "grade": "grade"}.get(task, "score")
    return {role: outputs} | ({} if task == "grade" else {"truth": y})


def report(task, y, a, b=None, metrics=None, **options):
    given = columns(task, y, a=a) if b is None else columns(task, y, a=a, b=b)
    return evaluate(**given, metrics=metrics or list(REFERENCES[task]), **options)


def test_every_metric_has_a_reference():
    of_forecasts = {"mase", "rmsse", "wql", "coverage_80", "width_80"}  # in tasks/test_forecast.py
    of_rankings = {name for name in METRICS if "queries" in METRICS[name].needs}  # test_ranking.py
    of_grades = {"pass@1", "mean_loss"}  # in tasks/test_samples.py and tasks/test_grade.py
    of_entities = {name for name in METRICS if "entities" in METRICS[name].needs}
    assert set(METRICS) - of_entities - of_grades - of_forecasts - of_rankings <= {
        name for names in REFERENCES.values() for name in names
    }


@tasks
def test_values_equal_the_references(task, both_forms):
    y, a, b, w = rows_of(task)
    found = report(task, y, a, b, weight=w)
    for name, reference in REFERENCES[task].items():
        for model, output in ("a", a), ("b", b):
            assert found[name, model].value == approx(reference(y, output, sample_weight=w)), name


@tasks
def test_a_metric_alone_is_what_it_is_among_others(task):
    y, a, b, _ = rows_of(task)
    together = report(task, y, a, b)
    for name in REFERENCES[task]:
        alone = report(task, y, a, b, [name])
        for key in "value", "low", "high", "baseline":
            assert getattr(alone[name, "b"], key) == approx(getattr(together[name, "b"], key)), name


@tasks
def test_batches_and_counts_change_nothing(task):
    y, a, b, w = rows_of(task)
    count = w.astype(int) + 1
    rows = np.arange(400).repeat(count)
    stream = Evaluator(task, metrics=list(REFERENCES[task]))
    for part in np.array_split(rows, 3):
        stream.update(**columns(task, y[part], a=a[part], b=b[part]))
    samples.assert_same(
        stream.report(), report(task, y, a, b, count=count), ["metrics", "differences"], rel=1e-7
    )


@tasks
def test_variances_follow_the_slope_along_each_rows_weight(task, monkeypatch):
    y, a, _, w = rows_of(task, 150)
    subjects, start = [], ModelEvaluation.__init__
    monkeypatch.setattr(
        ModelEvaluation,
        "__init__",
        lambda self, *args: (subjects.append(self), start(self, *args))[1],
    )
    report(task, y, a, weight=w)
    estimates = subjects[0].estimates
    names = [name for name in REFERENCES[task] if not name.startswith(STEPWISE)]
    moved = [report(task, y, a, None, names, weight=w * (1 + 1e-6 * row)) for row in np.eye(150)]
    for name in names:
        value, variance = estimates[name].value, estimates[name].variance
        if name == "f1":  # its variance is that of the overlap behind it
            variance *= (2 - value) ** 4 / 4
        slopes = [(own[name].value - value) / 1e-6 for own in moved]
        assert variance == approx(np.square(slopes).sum(), rel=0.035), name  # n / (n - 1) apart


@pytest.mark.parametrize("name", [name for name in METRICS if "_at_" in name])
def test_a_rate_at_a_level_is_about_as_noisy_as_in_repeated_samples(name):
    found = [
        report("binary", *rows_of("binary", 3000, seed)[:2], None, [name])[name]
        for seed in range(60)
    ]
    width = np.median([row.high - row.low for row in found])
    assert 0.8 < width / (2 * 1.96 * np.std([row.value for row in found])) < 1.5


def test_ks_sees_scores_that_point_the_wrong_way():
    y, a, _, _ = rows_of("binary")
    right, wrong = (evaluate(y, score=score, metrics=["ks"])["ks"] for score in (a, 1 - a))
    assert wrong.value == approx(stats.ks_2samp(a[y == 1], a[y == 0]).statistic)
    assert (wrong.low, wrong.high) == approx((right.low, right.high))


@pytest.mark.parametrize(
    ("name", "constant"),
    [
        ("mse", np.mean),
        ("poisson_deviance", np.mean),
        ("gamma_deviance", np.mean),
        ("rmsle", lambda y: np.expm1(np.log1p(y).mean())),
        ("pinball_0.9", lambda y: np.quantile(y, 0.9, method="averaged_inverted_cdf")),
    ],
)
def test_the_baseline_is_the_best_constant_which_never_beats_itself(name, constant):
    y, a, _, _ = rows_of("regression")
    found = report("regression", y, a, np.full(400, constant(y)), [name])
    assert found[name, "a"].baseline == approx(found[name, "b"].value)
    assert set(found.results.above_baseline) == {("a", name)}


def test_a_stray_answer_is_as_far_off_as_any():
    truth, labels = ["low", "mid", "high"] * 10, ["low", "mid", "high"]
    stray, far = (
        evaluate(truth, [answer, *truth[1:]], task="ordinal", labels=labels)["quadratic_kappa"]
        for answer in ("?", "high")
    )
    assert stray.value == approx(far.value, abs=0.01) and far.value < 0.91


@pytest.mark.parametrize("name", ["rmsle", "poisson_deviance", "gamma_deviance"])
def test_values_outside_a_metrics_domain_are_refused(name):
    with pytest.raises(InputError, match=f"{name} needs predicted values above .* one is -2"):
        evaluate([1.5, 2, 3], [1.5, -2, 3], metrics=[name])


def test_other_spellings_name_the_same_metric():
    assert all(find(other).name == name for other, name in ALIASES.items())
    spellings = {"F2.0": "f2", "f1.0": "f1", "ROC AUC": "roc_auc", "pinball_.25": "pinball_0.25"}
    spellings |= {
        "f1_score": "f1",
        "jaccard_score": "iou",
        "top_k_accuracy_score": "top_k_accuracy",
    }
    assert {other: find(other).name for other in spellings} == spellings


@pytest.mark.parametrize("name", ["f0", "pinball_1", "top_2.5_accuracy", "precision_at_recall_90"])
def test_a_number_out_of_range_is_refused_with_the_range(name):
    with pytest.raises(InputError, match="Its number must be"):
        evaluate([0, 1], [0, 1], metrics=[name])
