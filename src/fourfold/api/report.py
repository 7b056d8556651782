"""The result of an evaluation."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from fourfold.columns.coded import Label
from fourfold.errors import listed, quoted
from fourfold.formulas.catalogue import find
from fourfold.stats.results import Check, Measure, Remark, Results
from fourfold.verdicts.opening import with_checks
from fourfold.verdicts.rules import Rule, check, parse_rules
from fourfold.wording import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Key = str | tuple[str, str]


class Gate(tuple[Check, ...]):
    """The outcome of each required rule for each model. It is true if all of them passed."""

    __slots__ = ()

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        lines = (f"{c.outcome.upper()} {c.rule} ({c.model}): {c.message}" for c in self)
        return "\n".join(map(printable, lines))


class Value(float):
    """A metric's value, or NaN if it has none, with the fields of its record as attributes."""

    __slots__ = ("_record",)
    _record: Measure

    def __new__(cls, record: Measure) -> Self:
        self = super().__new__(cls, math.nan if record.value is None else record.value)
        self._record = record
        return self

    def __getattr__(self, name: str) -> Any:
        return getattr(self._record, name)

    def __reduce__(self) -> tuple[type[Self], tuple[Measure]]:
        return type(self), (self._record,)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *Measure._fields]

    def __repr__(self) -> str:
        return repr(self._record)

    __str__ = float.__repr__


class Report:
    """Metrics, intervals, findings and pictures. It holds no rows, and it pickles.

    >>> from fourfold import evaluate
    >>> report = evaluate([0, 0, 0, 0, 0, 1, 1, 1, 1, 1], [0, 1, 0, 0, 0, 1, 0, 1, 1, 1])
    >>> report["f1"].value, report["accuracy"].baseline
    (0.8, 0.5)
    >>> f"{report['f1']:.0%}", report["f1"] > 0.75, "f1" in report, dict(report)["recall"] + 0
    ('80%', True, True, 0.8)
    """

    def __init__(
        self,
        results: Results,
        rules: Sequence[Rule] = (),
        inputs: Sequence[str | os.PathLike[str]] = (),
    ) -> None:
        files = list(dict.fromkeys(os.path.basename(path) for path in inputs))
        self.results = with_checks(replace(results, files=files), check(results, rules))
        """Every record of the report, as named tuples."""

    @property
    def findings(self) -> Sequence[Remark]:
        """What the numbers hide, each with a `code`, a `model` and a `message`."""
        return self.results.findings

    @property
    def passed(self) -> bool:
        """Whether every rule given as `require` is met."""
        return all(check.passed for check in self.results.checks)

    def _overall(self) -> Iterator[Measure]:
        return (row for row in self.results.metrics if row.label is None and not row.slice)

    def _name(self, metric: str) -> str:
        """The name under which this report lists a metric, given that or an alias."""
        declared = None if metric in self.results.about else find(metric)
        return declared.name if declared else metric

    def __getitem__(self, key: Key) -> Value:
        """`report["f1"]`, or `report["f1", "new"]` with several models."""
        if not isinstance(key, (str, tuple)):
            raise KeyError(f"A report is indexed by a metric's name, not by {quoted(key)}.")
        return self.get(key) if isinstance(key, str) else self.get(*key)

    def keys(self) -> list[Key]:
        """The metrics; with several models, each paired with a model's name.

        >>> from fourfold import evaluate
        >>> evaluate([1.5, 2.5], {"old": [1, 2], "new": [2, 2]}).keys()[0]
        ('rmse', 'old')
        """
        several = len(self.results.models) > 1
        return [(row.metric, row.model) if several else row.metric for row in self._overall()]

    def items(self) -> list[tuple[Key, Value]]:
        """Each key with its value.

        >>> from fourfold import evaluate
        >>> {name: value + 0 for name, value in evaluate([1.5, 2.5], [1, 2]).items()}["mae"]
        0.5
        """
        return list(zip(self.keys(), map(Value, self._overall()), strict=True))

    def __iter__(self) -> Iterator[Key]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self.keys())

    def __contains__(self, key: object) -> bool:
        metric, *model = key if isinstance(key, tuple) and key else (key,)
        name = self._name(metric) if isinstance(metric, str) else None
        return any(row.metric == name and model in ([], [row.model]) for row in self._overall())

    def scalars(self, prefix: str = "") -> dict[str, float]:
        """Plain floats for a logger. An undefined value is NaN, so that its key never goes.

        With several models the keys are like `new/accuracy`.

        >>> from fourfold import evaluate
        >>> evaluate([0, 1, 1, 1], [0, 1, 1, 0]).scalars(prefix="val/")["val/accuracy"]
        0.75
        """
        return {
            prefix + (key if isinstance(key, str) else f"{key[1]}/{key[0]}"): float(value)
            for key, value in self.items()
        }

    def get(
        self,
        metric: str,
        model: str | None = None,
        *,
        label: Label = None,
        slice: Mapping[str, Label] | None = None,
    ) -> Value:
        """One metric, overall, for one class or on one slice.

        >>> from fourfold import evaluate
        >>> report = evaluate(["cat", "dog", "eel"], ["cat", "cat", "eel"], by=["x", "x", "y"])
        >>> report.get("precision", label="cat").value
        0.5
        >>> report.get("accuracy", slice={"slice": "y"}).value
        1.0
        """
        models = [row.name for row in self.results.models]
        if model not in models and (model is not None or len(models) > 1):
            raise KeyError(f"Name one of the models {listed(models)}: report[metric, model].")
        wanted, name = (model or models[0], label, dict(slice or ())), self._name(metric)
        rows = [
            r for r in self.results.metrics if (r.model, r.label, dict(r.slice or ())) == wanted
        ]
        for row in rows:
            if row.metric == name:
                return Value(row)
        known = ", ".join(row.metric for row in rows) or "no metric for that label or slice"
        raise KeyError(f"This report has no {quoted(metric)} there. It has {known}.")

    def require(self, *rules: str) -> Gate:
        """Check rules such as `f1>=0.8`, `roc_auc.low>=0.75`, `beats-baseline`, `no-regression`.

        >>> from fourfold import evaluate
        >>> gate = evaluate([0, 0, 1, 1], [0, 1, 1, 1]).require("recall>=0.9", "precision>=0.9")
        >>> gate
        PASS recall>=0.9 (y_pred): recall is 100.0%; the limit is 90.0%
        FAIL precision>=0.9 (y_pred): precision is 66.7%; the limit is 90.0%
        >>> bool(gate)
        False
        """
        parsed = [rule for text in rules for rule in parse_rules(text, self.results.about)]
        return Gate(check(self.results, parsed))

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON holds it.

        >>> from fourfold import evaluate
        >>> evaluate([0, 1, 1], [0, 1, 0]).to_dict()["labels"]
        [0, 1]
        """
        from fourfold.render.exports import to_dict

        return to_dict(self.results)

    def table(self, name: str = "metrics") -> Any:
        """Any list of the JSON as a `pyarrow.Table`, one row per record.

        >>> from fourfold import evaluate
        >>> evaluate([0, 1, 1], [0, 1, 0]).table().column_names
        ['model', 'metric', 'label', 'slice', 'value', 'low', 'high', 'baseline']
        """
        from fourfold.render.exports import to_table

        return to_table(self.results, name)

    def to_pandas(self, name: str = "metrics") -> Any:
        """Any list of the JSON as a pandas frame with plain columns. It needs pandas.

        >>> from fourfold import evaluate
        >>> evaluate([0, 1, 1], [0, 1, 0]).to_pandas("confusion")["count"].tolist()
        [1, 0, 1, 1]
        """
        from fourfold.render.exports import to_pandas

        return to_pandas(self.results, name)

    def text(self, *, full: bool = False, color: bool = False) -> str:
        """What `print(report)` shows; `full` lists every class, slice and comparison.

        >>> from fourfold import evaluate
        >>> "Positive class: 1" in evaluate([0, 1, 1], [0, 1, 0]).text(full=True)
        True
        """
        from fourfold.render.terminal import to_text

        return to_text(self.results, color=color, full=full)

    def plot(
        self,
        kind: str | None = None,
        ax: Axes | None = None,
        *,
        model: str | None = None,
        metric: str | None = None,
    ) -> Axes:
        """Draw one picture on `ax` or on a new figure. docs/outputs.md lists the kinds.

        >>> from fourfold import evaluate
        >>> evaluate([0, 1, 1], [0, 1, 0]).plot("confusion").get_xlabel()
        'Predicted'
        """
        from fourfold.render.plots import plot

        return plot(self.results, kind, ax, model=model, metric=metric)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write .html, .json, .md, .csv, .txt, .png or .svg, as the name ends.

        An existing file that could be a table is replaced only if fourfold wrote it.

        >>> import pathlib, tempfile
        >>> from fourfold import evaluate
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     evaluate([0, 1, 1], [0, 1, 0]).save(path := pathlib.Path(folder, "report.md"))
        ...     "Accuracy" in path.read_text("utf-8")
        True
        """
        from fourfold.render import SUFFIXES, rendered
        from fourfold.storage.targets import check_target, write_whole

        check_target(path, suffixes=SUFFIXES)
        write_whole(path, [rendered(self.results, os.path.splitext(path)[1].lower())])

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        from fourfold.render.page import to_notebook

        return to_notebook(self.results)
