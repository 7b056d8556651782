"""Random combinations of task, options, container and route give one report, or a refusal.

Set `FOURFOLD_DRAWS=0:5000` to draw more of them.
"""

import contextlib
import os
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fourfold import Evaluator, InputError, compare, evaluate
from fourfold.storage.targets import check_target

DRAWS = range(*map(int, os.environ.get("FOURFOLD_DRAWS", "0:60").split(":")))
ONCE_WRONG = [1385, 1484, 2226, 3126, 3916, 6242, 9036, 9047, 9600, 11652, 12575]
ONCE_WRONG += [21951, 22059, 24258, 25917, 30034, 30266]
MODELS = ["a", "b", "c"]


class Case:
    """A table and the arguments that score it. Each model's columns start with its name."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.rows = self.one_of(1, 2, 5, 12, 40, 40, 300, 300, 2500)
        self.models = MODELS[: self.one_of(1, 1, 2, 2, 3)]
        self.data, self.arguments = {}, {"truth": "y"}
        self.unit = np.arange(self.rows)
        self.one_of(*TASKS)(self)
        self._draw_sides()
        self._draw_options()
        self.frame = pd.DataFrame(self.data | {"id": np.arange(self.rows)})
        if self.maybe(0.15):
            blank = random.random(self.rows) < 0.1
            for name in self.outputs(self.models[-1]):
                self.frame[name] = self.frame[name].mask(blank)
            self.arguments["missing"] = self.one_of("drop", "drop", "wrong", "raise")

    def one_of(self, *choices):
        return choices[self.random.integers(len(choices))]

    def maybe(self, chance=0.25):
        return self.random.random() < chance

    def noise(self, *shape):
        return self.random.normal(size=(self.rows, *shape)) * self.one_of(0, 0.5, 1, 1, 3)

    def put(self, argument, make):
        """A column for each model, or several if `make` gives a dict of them."""
        self.arguments[argument] = {}
        for model in self.models:
            made, name = make(), f"{model}_{argument}"
            many = isinstance(made, dict)
            self.data |= {f"{name}_{k}": v for k, v in made.items()} if many else {name: made}
            self.arguments[argument][model] = f"{name}_*" if many else name

    def outputs(self, model):
        return [name for name in self.data if name.startswith(f"{model}_")]

    def _draw_sides(self):
        random, size = self.random, self.unit.max() + 1
        sides = {
            "weight": self.one_of(random.lognormal(0, 1.5, size), random.integers(0, 3, size)),
            "count": random.integers(self.one_of(0, 1), 4, size),
            "cluster": random.integers(self.one_of(1, 2, 7, 40, 1500), size=size),
            "time": np.datetime64("2020-01-01") + random.integers(self.one_of(3, 90), size=size),
        }
        for name, column in sides.items():
            if name not in self.arguments and self.maybe(0.18):
                self.data[f"the_{name}"], self.arguments[name] = column[self.unit], f"the_{name}"
        if self.maybe(0.5):
            sites = random.choice(list("nsewx")[: self.one_of(1, 2, 5)], size)
            self.data |= {"site": sites[self.unit], "age": random.integers(9, size=size)[self.unit]}
            self.arguments["by"] = self.one_of("site", ["site", "age"], "site+age", "age:3,6")

    def _draw_options(self):
        choices = {
            "mistakes": 3,
            "confidence": self.one_of(0.5, 0.99),
            "require": self.one_of("beats-baseline", "no-regression", "no-regression[site=*]"),
            "explore": True,
        }
        self.arguments |= {name: value for name, value in choices.items() if self.maybe(0.15)}

    def some_metrics(self, *names):
        if self.maybe():
            self.arguments["metrics"] = self.random.choice(names, 2, replace=False).tolist()


def binary(case):
    y = case.random.random(case.rows) < case.one_of(0.03, 0.3, 0.5, 1)
    names = np.array(case.one_of([0, 1], [False, True], ["no", "yes"], [-1, 1]))
    case.data["y"], case.arguments["task"] = names[y * 1], "binary"
    outputs = case.one_of(["pred"], ["score"], ["logits"], ["pred", "score"])
    digits = case.one_of(1, 6)
    makers = {
        "pred": lambda: names[(y + case.noise() > 0.5) * 1],
        "score": lambda: (1 / (1 + np.exp(1 - 2 * y + case.noise()))).round(digits),
        "logits": lambda: (3.0 * y - 1 + case.noise()).round(digits),
    }
    for argument in outputs:
        case.put(argument, makers[argument])
    if case.maybe():
        case.data["amount"] = case.random.lognormal(1, 1, case.rows).round(2)
        case.arguments["cost"] = {"fp": 1, "fn": case.one_of(5, "amount")}
    for name in ("threshold", "min_recall", "min_precision"):
        case.arguments |= {name: 0.7} if case.maybe(0.1) else {}
    case.some_metrics("f2", "mcc", "ks", "brier", "lr_positive", "calibration_slope", "npv")


def multiclass(case):
    classes = case.one_of(3, 4, 15)
    y = case.random.integers(classes, size=case.rows)
    names = case.one_of(np.arange(classes), np.array([f"k{k:02}" for k in range(classes)]))
    case.data["y"], case.arguments["task"] = names[y], case.one_of("multiclass", "ordinal")

    def logits():
        return 2 * np.eye(classes)[y] + case.noise(classes)

    def softmax(z):
        return np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)

    makers = {
        "pred": lambda: names[logits().argmax(axis=1)],
        "score": lambda: dict(zip(names, softmax(logits()).T, strict=True)),
        "logits": lambda: dict(zip(names, logits().T, strict=True)),
    }
    argument = case.one_of(*makers)
    case.put(argument, makers[argument])
    case.arguments |= {"ignore": names[0].item()} if case.maybe(0.1) else {}
    case.some_metrics("f1_macro", "kappa", "mean_iou", "log_loss", "mcc", "roc_auc")


def multilabel(case):
    y = case.random.random((case.rows, 3)) < [0.5, 0.2, 0.02]
    hidden = (case.random.random(y.shape) < 0.2) * case.maybe()
    case.data |= dict(zip(["y_p", "y_q", "y_r"], np.where(hidden, -1, y).T, strict=True))
    case.arguments |= {"truth": "y_*", "task": "multilabel", "ignore": -1}
    argument = case.one_of("pred", "score")

    def make():
        scores = 1 / (1 + np.exp(1 - 2 * y + case.noise(3)))
        return dict(
            zip("pqr", (scores if argument == "score" else (scores > 0.5) * 1).T, strict=True)
        )

    case.put(argument, make)


def regression(case):
    scale = case.one_of(1e-3, 1, 1, 1e9)
    y = (case.random.lognormal(1, case.one_of(0, 1), case.rows) - case.one_of(0, 3)).round(2)
    case.data["y"], case.arguments["task"] = y * scale, "regression"
    case.put("pred", lambda: (y + case.noise() + case.one_of(0, 0.5)) * scale)
    case.some_metrics("rmsle", "pinball_0.9", "smape", "mse", "median_ae", "wape")


def grades(case):
    del case.arguments["truth"]
    passes = case.maybe(0.6)
    case.put("grade", lambda: case.noise() > -0.5 if passes else (case.noise() + 3).round(1))
    if case.maybe(0.4):
        case.data["question"] = case.random.integers(1 + case.rows // 4, size=case.rows)
        case.arguments["cluster"] = "question"
        case.some_metrics("pass@1", "pass@2", "grade")
    elif len(case.models) == 1 and case.maybe(0.5):
        checked = case.random.random(case.rows) < 0.4
        marks = (case.data["a_grade"] + case.noise()).round().clip(0, 1 if passes else 5)
        case.data["person"], case.arguments["human"] = np.where(checked, marks, np.nan), "person"


def entities(case):
    case.unit = np.arange(case.rows) // case.one_of(1, 6)
    tags = np.array(["O", "O", "O", "B-PER", "I-PER", "B-LOC"])
    y = case.random.integers(len(tags), size=case.rows)
    case.data |= {"y": tags[y], "sentence_id": case.unit}
    case.arguments["task"] = "entities"
    case.put("pred", lambda: tags[(y + (case.noise() > 1)) % len(tags)])


def ranking(case):
    case.unit = np.arange(case.rows) // case.one_of(1, 4, 25)
    y = case.random.integers(case.one_of(2, 4), size=case.rows) * (case.noise() >= 0)
    case.data |= {"y": y, "search": case.unit}
    case.arguments |= {"task": "ranking", "query": "search"}
    case.put("score", lambda: (y + case.noise()).round(case.one_of(0, 4)))
    case.some_metrics("map", "precision@3", "hit@1", "ndcg", "mrr@10")


def forecast(case):
    steps = case.one_of(1, 4, 10)
    case.unit, ahead = np.divmod(np.arange(case.rows), steps)
    y = (10 + case.unit % 5 + case.noise()).round(2)
    case.data |= {"y": y, "shop": case.unit, "day": 20 + ahead}
    case.arguments |= {"task": "forecast", "series": "shop", "time": "day"}
    if case.maybe(0.7):
        shop, day = np.divmod(np.arange(20 * (case.unit[-1] + 1)), 20)
        past = 10 + case.random.normal(size=len(day)) * (shop % 7 > 0)
        case.arguments["history"] = pd.DataFrame({"y": past, "shop": shop, "day": day})
    case.put("pred", lambda: y + case.noise())


TASKS = [binary, binary, binary, multiclass, multiclass, multilabel, regression, regression]
TASKS += [grades, grades, entities, ranking, forecast]


def in_a_container(case, folder):
    table = pa.table(case.frame)
    data = case.one_of(table, pl.from_arrow(table), table.to_pandas(types_mapper=pd.ArrowDtype))
    return evaluate(data=data, **case.arguments)


def in_a_file(case, folder):
    path = folder / case.one_of("rows.csv", "rows.parquet")
    getattr(case.frame, f"to_{path.suffix[1:]}")(path, index=False)
    return evaluate(data=path, **case.arguments)


def in_batches(case, folder):
    arguments = {k: v for k, v in case.arguments.items() if k != "explore"}
    names = ("truth", "pred", "score", "logits", "grade", "human")
    columns = {name: arguments.pop(name) for name in names if name in arguments}
    states = [Evaluator(**{"task": "grade"} | arguments) for _ in range(2)]
    for units in np.array_split(np.arange(case.unit[-1] + 1), case.one_of(1, 2, 5)):
        if len(units):
            case.one_of(*states).update(data=case.frame[np.isin(case.unit, units)], **columns)
    states[0].merge(states[1]).save(folder / "state.tally")
    return Evaluator.load(folder / "state.tally").report()


def as_runs(case, folder):
    if len(case.models) == 1 or case.arguments.get("task") in ("ranking", "forecast"):
        return None
    frame, arguments = case.frame, dict(case.arguments)
    shared = frame.drop(columns=[name for model in case.models for name in case.outputs(model)])
    runs = {
        model: shared.assign(**{f"a{name[1:]}": frame[name] for name in case.outputs(model)})
        for model in case.models
    }
    runs[case.models[-1]] = runs[case.models[-1]][::-1]
    arguments |= {k: v["a"] for k, v in arguments.items() if isinstance(v, dict) and "a" in v}
    return compare(runs, on="id", **arguments)


def on_dask(case, folder):
    with contextlib.suppress(ImportError):
        import dask
        import dask.dataframe

        with dask.config.set(scheduler="synchronous"):
            frame = dask.dataframe.from_pandas(case.frame, npartitions=case.one_of(1, 3))
            return evaluate(data=frame, **case.arguments)


ROUTES = [in_a_container, in_a_file, in_batches, as_runs, on_dask]


def values(report):
    """Those of slices that a search found are left out, as only one table can be searched."""
    whole = report.to_dict()
    found = [row["slice"] for row in whole["slices"] if row.get("found")]
    by_blocks = ("_macro", "_weighted") if whole["task"] == "multilabel" else ()
    return {
        (part, row["model"], row["metric"], str(row.get("label")), str(row.get("slice")), key): x
        for part in ("metrics", "differences")
        for row in whole[part]
        if row.get("slice") not in found
        for key, x in {k: np.nan if v is None else v for k, v in row.items()}.items()
        if (part == "metrics" and key in ("value", "baseline"))
        # The jackknife of multilabel averages deals rows to blocks by their places in a batch.
        or (key in ("value", "low", "high", "p_value") and not row["metric"].endswith(by_blocks))
    }


@pytest.mark.parametrize("seed", [*DRAWS, *ONCE_WRONG])
def test_every_route_gives_the_same_report_or_a_refusal(seed, tmp_path):
    case = Case(seed)
    warnings.simplefilter("error")
    try:
        report = evaluate(data=case.frame, **case.arguments)
    except InputError:
        report = None
    else:
        assert report.text() and report.text(full=True)
        for suffix in ["json", "md", "csv", "txt", *["html"] * case.maybe(0.05)]:
            report.save(path := tmp_path / f"report.{suffix}")
            check_target(path)  # which a second run replaces
    for route in ROUTES:
        try:
            other = route(case, tmp_path)
        except InputError:
            continue
        if other is not None and report is not None:
            wanted = pytest.approx(values(report), rel=1e-6, abs=1e-9, nan_ok=True)
            assert values(other) == wanted, route.__name__


def test_most_draws_give_a_report():
    """Refusals are allowed above, so they must stay the exception."""
    reports = 0
    for case in map(Case, range(60)):
        with contextlib.suppress(InputError):
            evaluate(data=case.frame, **case.arguments)
            reports += 1
    assert reports >= 36
