"""The result of an evaluation."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fourfold.api import rules as gate
from fourfold.errors import listed, quoted
from fourfold.stats.results import Check, Finding, Measure, Results
from fourfold.tallies.slice_key import Slice

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Rules = str | Iterable[str] | None


def parse_rules(rules: Rules) -> list[gate.Rule]:
    many = isinstance(rules, Iterable) and not isinstance(rules, str)
    texts: Any = rules if many else () if rules is None else [rules]
    return [gate.parse(text) for text in texts]


class Gate(tuple[Check, ...]):
    """The outcome of each required rule for each model. It is true if all of them passed."""

    __slots__ = ()

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join(
            f"{'PASS' if c.passed else 'FAIL'} {c.rule} ({c.model}): {c.message}" for c in self
        )


class Report:
    """Metrics, intervals, findings and pictures. It holds no rows, and it pickles.

    >>> from fourfold import evaluate
    >>> report = evaluate([0, 0, 0, 0, 0, 1, 1, 1, 1, 1], [0, 1, 0, 0, 0, 1, 0, 1, 1, 1])
    >>> report["f1"].value, report["accuracy"].baseline
    (0.8, 0.5)
    """

    def __init__(
        self,
        results: Results,
        rules: Sequence[gate.Rule] = (),
        inputs: Sequence[str | os.PathLike[str]] = (),
    ) -> None:
        files = list(dict.fromkeys(map(os.path.basename, map(os.fspath, inputs))))
        self.results = replace(results, checks=gate.check(results, rules), files=files)
        """Every record of the report, as named tuples."""
        self._inputs = inputs

    @property
    def findings(self) -> Sequence[Finding]:
        """What the numbers hide, each with a `code`, a `model` and a `message`."""
        return self.results.findings

    @property
    def passed(self) -> bool:
        """Whether every rule given as `require` is met."""
        return all(check.passed for check in self.results.checks)

    def __getitem__(self, key: str | tuple[str, str]) -> Measure:
        """`report["f1"]`, or `report["f1", "new"]` with several models."""
        return self.get(key) if isinstance(key, str) else self.get(*key)

    def get(
        self,
        metric: str,
        model: str | None = None,
        *,
        label: Any = None,
        slice: dict[str, Any] | None = None,
    ) -> Measure:
        """One metric, overall, for one class or on one slice.

        >>> from fourfold import evaluate
        >>> report = evaluate(["cat", "dog", "eel"], ["cat", "cat", "eel"], by=["x", "x", "y"])
        >>> report.get("precision", label="cat").value
        0.5
        >>> report.get("accuracy", slice={"slice": "y"}).value
        1.0
        """
        models = [own.name for own in self.results.models]
        if model not in models and (model is not None or len(models) > 1):
            raise KeyError(f"Name one of the models {listed(models)}: report[metric, model].")
        key = Slice(slice.items()) if slice else None
        wanted = (model or models[0], label, key)
        rows = [row for row in self.results.metrics if (row.model, row.label, row.slice) == wanted]
        for row in rows:
            if row.metric == metric:
                return row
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
        return Gate(gate.check(self.results, [rule for r in rules for rule in parse_rules(r)]))

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON holds it.

        >>> from fourfold import evaluate
        >>> evaluate([0, 1, 1], [0, 1, 0]).to_dict()["labels"]
        [0, 1]
        """
        from fourfold.render.exports import to_dict

        return to_dict(self.results)

    def table(self) -> Any:
        """The metrics as a `pyarrow.Table`, one row each.

        >>> from fourfold import evaluate
        >>> evaluate([0, 1, 1], [0, 1, 0]).table().column_names
        ['model', 'metric', 'label', 'slice', 'value', 'low', 'high', 'baseline']
        """
        from fourfold.render.exports import to_table

        return to_table(self.results)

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

        >>> import pathlib, tempfile
        >>> from fourfold import evaluate
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     evaluate([0, 1, 1], [0, 1, 0]).save(path := pathlib.Path(folder, "report.md"))
        ...     "Accuracy" in path.read_text("utf-8")
        True
        """
        from fourfold.render import SUFFIXES, rendered
        from fourfold.storage.targets import check_target, write_whole

        check_target(path, self._inputs, SUFFIXES)
        write_whole(path, [rendered(self.results, os.path.splitext(path)[1].lower())])

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        from fourfold.render.page import to_notebook

        return to_notebook(self.results)
