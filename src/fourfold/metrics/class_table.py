"""The per-class table, in scikit-learn's layout."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fourfold.columns.coded import Label
from fourfold.columns.containers import Values
from fourfold.columns.label_codes import typed_like
from fourfold.columns.parameters import check_count, check_flag
from fourfold.errors import InputError, listed, warn
from fourfold.metrics.arguments import LabelSets, read_labels_or_sets
from fourfold.metrics.per_class import (
    F1,
    PRECISION,
    RECALL,
    check_zero_division,
    per_label,
    per_row,
)

_HEADINGS = ("precision", "recall", "f1-score", "support")
_RATES = (PRECISION, RECALL, F1)
Line = tuple[Any, ...]
"""A name, then a value under each heading."""


def _names(labels: Sequence[Label], target_names: Any, chosen: bool) -> list[Any]:
    if target_names is None:
        return list(map(str, labels))
    names = target_names.tolist() if hasattr(target_names, "tolist") else list(target_names)
    if len(names) != len(labels):
        problem = f"target_names has {len(names):,} names for {len(labels):,} classes."
        if not chosen:
            raise InputError(f"{problem} List the class of each name in labels=.")
        warn(f"{problem} The table stops at the shorter list.", UserWarning)
    return list(names)


def _as_dict(lines: list[Line]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for name, *values in lines:
        if name in table:
            raise InputError(
                f"Two lines of the report would share the key {listed([name])}. "
                "Give the classes other names with target_names=."
            )
        alone = values[0] is None
        table[name] = values[2] if alone else dict(zip(_HEADINGS, map(float, values), strict=True))
    return table


def _as_text(classes: list[Line], averages: list[Line], width: int, digits: int) -> str:
    def text(name: Any, *cells: Any) -> str:
        return f"{name!s:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def block(lines: list[Line]) -> str:
        return "".join(
            text(name, *("" if rate is None else f"{rate:.{digits}f}" for rate in rates), support)
            for name, *rates, support in lines
        )

    return "\n".join([text("", *_HEADINGS), block(classes), block(averages)])


def classification_report(
    y_true: Values,
    y_pred: Values,
    *,
    labels: Values | None = None,
    target_names: Values | None = None,
    sample_weight: Values | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: str | float = "warn",
) -> Any:
    """Precision, recall, F1 and true rows per class, with their averages, as text or a dict.

    >>> print(classification_report(["cat", "cat", "dog", "dog"], ["cat", "dog", "dog", "dog"]))
                  precision    recall  f1-score   support
    <BLANKLINE>
             cat       1.00      0.50      0.67         2
             dog       0.67      1.00      0.80         2
    <BLANKLINE>
        accuracy                           0.75         4
       macro avg       0.83      0.75      0.73         4
    weighted avg       0.83      0.75      0.73         4
    """
    digits = check_count("digits", digits, 0)
    check_flag("output_dict", output_dict)
    check_zero_division(zero_division)
    rows = read_labels_or_sets(y_true, y_pred, sample_weight, keep_scale=True)
    multilabel = isinstance(rows, LabelSets)
    everything = per_label(rows)
    chosen = everything.only(labels, multilabel)
    shown, counts = chosen.labels or (), chosen.counts
    if labels is None and not isinstance(rows, LabelSets) and counts.actual.all():
        shown = typed_like(rows.truth, shown)  # y_pred renames them only if it adds a label
    names = _names(shown, target_names, labels is not None)
    # Supports print as scikit-learn's do: as TP + FN, and as floats if no row at all is right.
    support = counts.hits + (counts.actual - counts.hits)
    if not (multilabel or everything.counts.hits.any()):
        support = support.astype(float)
    rates = [chosen.rate(rate, None, zero_division).tolist() for rate in _RATES]
    classes = list(zip(names, *rates, support.tolist(), strict=False))

    sources = dict.fromkeys(("micro", "macro", "weighted"), chosen)
    if multilabel:
        sources["samples"] = per_row(rows, labels)
    complete = not multilabel and set(shown) >= set(everything.labels or ())
    averages: list[Line] = []
    for average, source in sources.items():
        values = [source.rate(r, average, zero_division, source is not chosen) for r in _RATES]
        line = (f"{average} avg", *values)
        if average == "micro" and complete:
            line = ("accuracy", None, None, values[2])
        averages.append((*line, support.sum().item()))
    if output_dict:
        return _as_dict(classes + averages)
    width = max(len("weighted avg"), digits, *(len(str(name)) for name in names))
    return _as_text(classes, averages, width, digits)
