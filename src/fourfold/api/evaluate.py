"""One call from predictions to a report."""

from __future__ import annotations

from typing import Any

from fourfold.api.evaluator import COLUMNS, Evaluator
from fourfold.api.options import make_options
from fourfold.api.report import Report, Rules, parse_rules


def evaluate(
    truth: Any = None,
    pred: Any = None,
    *,
    score: Any = None,
    data: Any = None,
    task: str | None = None,
    positive: Any = None,
    labels: Any = None,
    threshold: float | None = None,
    weight: Any = None,
    count: Any = None,
    by: Any = None,
    cluster: Any = None,
    cost: Any = None,
    confidence: float = 0.95,
    missing: str = "raise",
    min_precision: float | None = None,
    min_recall: float | None = None,
    require: Rules = None,
    truth_file: Any = None,
    on: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    memory: int | None = None,
) -> Report:
    """Say how good predictions are: against doing nothing, how surely, where not, at what cost.

    A column is an array, or a name in `data`. Several models are a list of names or a dict of
    name to column; predictions and scores pair up in order, and the first model is the one to
    beat. Columns with usual names need not be given.

    Args:
        truth: The true labels or quantities, or a 0/1 matrix of several labels per row.
        pred: The predicted labels or quantities.
        score: The score of the positive class, or one column per class.
        data: A data frame, a dict of columns, a path, a glob or a list of paths.
        task: "binary", "multiclass", "multilabel" or "regression"; by default, as the data say.
        positive: The positive class of two.
        labels: The classes, in the order of a score matrix's unnamed columns.
        threshold: Flag rows at score >= threshold; 0.5 for probabilities without `pred`.
        weight: How much each row matters.
        count: How many identical rows each row stands for.
        by: One or more columns whose values are reported as slices.
        cluster: An id that related rows share, such as a customer's; it widens intervals.
        cost: `{"fp": ..., "fn": ...}` with numbers or columns, or a matrix by true class.
        confidence: The level of the intervals.
        missing: "raise"; "drop" to leave out and count rows that lack a value; or "wrong" to
            count a missing predicted label as a mistake.
        min_precision: Find the threshold with the most recall at this precision.
        min_recall: Find the threshold with the most precision at this recall.
        require: Rules such as "f1>=0.8"; `report.passed` says whether all are met.
        truth_file: Data that holds the truth, matched to `data` by the id column `on`.
        on: That id column.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file, if it is misjudged.
        memory: The bytes of scores that are kept exactly; 2 GiB by default.

    Raises:
        InputError: A `ValueError` that names the argument, the value and the remedy.

    >>> report = evaluate([0] * 98 + [1] * 2, [0] * 100)
    >>> report["accuracy"].value, report["accuracy"].baseline, report["recall"].value
    (0.98, 0.98, 0.0)
    >>> [finding.code for finding in report.findings]
    ['imbalanced', 'few-rows', 'no-better-than-baseline', 'class-never-predicted']
    """
    arguments = dict(locals())
    rules = [rule.text for rule in parse_rules(arguments.pop("require"))]
    return tally_all(**arguments).report(require=rules)


def tally_all(data: Any, **arguments: Any) -> Evaluator:
    """Everything that `evaluate` does before it reports."""
    given = {name: arguments.pop(name) for name in COLUMNS}
    reading = {name: arguments.pop(name) for name in ("truth_file", "on", "sheet", "encoding")}
    return Evaluator._of(make_options(**arguments), data, given, **reading)
