"""The confusion matrix as a heatmap."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fourfold.columns.coded import Label
from fourfold.render.content.blocks import PAGE
from fourfold.render.lookup import OUTCOMES, Lookup
from fourfold.render.plots.style import Scene, frame
from fourfold.text.formats import count, percent, shown, width

_MOST = 10
"""The classes that are shown of a matrix too large to show whole."""


def _most_confused(lookup: Lookup, model: str) -> list[Label]:
    classes = set(lookup.results.labels)
    pairs = ((cell.truth, cell.pred) for cell in lookup.confusions(model))
    ranked = dict.fromkeys(chain(*pairs, lookup.results.labels))
    return [label for label in ranked if label in classes][:_MOST]


def _brief(size: float, share: float) -> str:
    """A cell's count and share, in the few characters that a large matrix has room for."""
    if not size:
        return ""
    steps = ((1e9, "G"), (1e6, "M"), (1e3, "k"))
    unit, suffix = next(((u, s) for u, s in steps if size >= max(0.9995 * u, 1e4)), (1, ""))
    amount = f"{size / unit:.3g}{suffix}" if suffix or size < 1000 else f"{size:,.0f}"
    rounded = "<1%" if share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
    return f"{amount}\n{rounded}"


def _heatmap(
    ax: Axes,
    rows: Sequence[str],
    columns: Sequence[str],
    shares: Sequence[Sequence[float]],
    texts: Sequence[Sequence[str]],
) -> None:
    edges = (np.arange(len(names) + 1) - 0.5 for names in (columns, rows))
    ax.pcolormesh(*edges, np.array(shares), cmap="Blues", vmin=-0.05, vmax=1, ec="white", lw=1)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.set_yticks(range(len(rows)), rows)
    crowded = max(map(width, columns)) * len(columns) + max(map(width, rows)) > 56
    crowded &= "\n" not in columns[0]
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(columns)), columns, **(slant if crowded else {}))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    size = 10 if len(columns) <= 3 else 9 if max(len(columns), len(rows)) <= 6 else 7
    for y, (row_shares, row_texts) in enumerate(zip(shares, texts, strict=True)):
        for x, (share, text) in enumerate(zip(row_shares, row_texts, strict=True)):
            if text:
                ink = "white" if share > 0.6 else "black"
                label = ax.text(x, y, text, ha="center", va="center", color=ink, fontsize=size)
                label.set_in_layout(False)


def _per_label(ax: Axes, lookup: Lookup, model: str) -> None:
    labels = lookup.weakest_classes(model)[:_MOST]
    matrices = lookup.label_matrices(model, labels)
    shares = [list(chain(*matrix.shares)) for matrix in matrices]
    texts = [list(map(_brief, chain(*m.counts), chain(*m.shares))) for m in matrices]
    columns = [outcome.replace(" ", "\n") for outcome in chain(*OUTCOMES)]
    total = len(lookup.results.labels)
    detail = f"the {len(labels)} weakest of {total:,} labels" if len(labels) < total else ""
    frame(ax, lookup.of("Outcomes by label", model), detail, "", "Label", grid=None)
    _heatmap(ax, [shown(label, 22) for label in labels], columns, shares, texts)


def confusion(ax: Axes, scene: Scene) -> None:
    lookup, model = scene.lookup, scene.models[0]
    results = lookup.results
    if lookup.per_label:
        return _per_label(ax, lookup, model)
    labels, detail = results.labels, ""
    if len(labels) > PAGE.matrix:
        labels = _most_confused(lookup, model)
        detail = f"the {len(labels)} most confused of {len(results.labels):,} classes"
    matrix = lookup.matrix(model, labels)
    texts = [list(map(_brief, *row)) for row in zip(matrix.counts, matrix.shares, strict=True)]
    if lookup.binary:
        detail = lookup.decision(model)
        for y, (counts, shares) in enumerate(zip(matrix.counts, matrix.shares, strict=True)):
            for x, outcome in enumerate(OUTCOMES[y]):
                texts[y][x] = f"{count(counts[x])}\n{outcome}\n{percent(shares[x])} of row"
    frame(ax, lookup.of("Confusion matrix", model), detail, "Predicted", "Actual", grid=None)
    rows, columns = ([shown(label, 22) for label in side] for side in (labels, matrix.columns))
    return _heatmap(ax, rows, columns, matrix.shares, texts)
