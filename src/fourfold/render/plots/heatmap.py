"""The confusion matrix as a heatmap."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from fourfold.columns.coded import Label
from fourfold.render.content.blocks import MATRIX, name
from fourfold.render.lookup import OUTCOMES, Lookup
from fourfold.render.plots.style import WIDTH, Scene, frame, slant
from fourfold.wording import count, percent, two_lines, width

_MOST = 10
"""The classes that are shown of a matrix too large to show whole."""


def _most_confused(lookup: Lookup, model: str) -> list[Label]:
    classes = set(lookup.results.labels)
    pairs = ((cell.truth, cell.pred) for cell in lookup.confusions(model))
    ranked = dict.fromkeys(chain(*pairs, lookup.results.labels))
    kept = [label for label in ranked if label in classes][:_MOST]
    return sorted(kept, key=lookup.results.labels.index) if lookup.results.ordered else kept


def _amount(size: float) -> str:
    """A count, in the few characters that a large matrix has room for."""
    steps = ((1e9, "G"), (1e6, "M"), (1e3, "k"))
    unit, suffix = next(((u, s) for u, s in steps if size >= max(0.9995 * u, 1e4)), (1, ""))
    return f"{size / unit:.3g}{suffix}" if suffix or size < 1000 else f"{size:,.0f}"


def _texts(counts: Iterable[float], shares: Iterable[float], columns: int) -> list[str]:
    """Counts, with their shares where there is room."""

    def text(size: float, share: float) -> str:
        rounded = "<1%" if share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
        return _amount(size) + f"\n{rounded}" * (columns <= 6) if size else ""

    return list(map(text, counts, shares))


def _widest(texts: Iterable[str]) -> int:
    return max((width(line) for text in texts for line in text.splitlines()), default=0)


def _crowded(rows: list[str], columns: list[str]) -> bool:
    """Whether the names of the columns would touch if they lay flat."""
    return _widest(rows) + (_widest(columns[: len(rows)]) + 1) * len(columns) > 54


def _names(labels: Iterable[Label]) -> list[str]:
    return two_lines([name(label).text for label in labels], 20)


class _Map(NamedTuple):
    """All that a heatmap shows."""

    title: str
    detail: str
    across: str
    down: str
    rows: list[str]
    columns: list[str]
    shares: list[list[float]]
    texts: list[list[str]]


def _per_label(lookup: Lookup, model: str) -> _Map:
    labels = lookup.weakest_classes(model)[:_MOST]
    matrices = lookup.label_matrices(model, labels)
    shares = [list(chain(*matrix.shares)) for matrix in matrices]
    texts = [_texts(chain(*m.counts), chain(*m.shares), len(labels)) for m in matrices]
    columns = [outcome.replace(" ", "\n") for outcome in chain(*OUTCOMES)]
    total = len(lookup.results.labels)
    detail = f"the {len(labels)} weakest of {total:,} labels" if len(labels) < total else ""
    title = lookup.of("Outcomes by label", model)
    return _Map(title, detail, "", "Label", _names(labels), columns, shares, texts)


def _map(scene: Scene) -> _Map:
    lookup, model = scene.lookup, scene.models[0]
    if lookup.per_label:
        return _per_label(lookup, model)
    labels, detail = lookup.results.labels, ""
    if len(labels) > MATRIX:
        labels = _most_confused(lookup, model)
        detail = f"the {len(labels)} most confused of {len(lookup.results.labels):,} classes"
    matrix = lookup.matrix(model, labels)
    cells = list(zip(matrix.counts, matrix.shares, strict=True))
    texts = [_texts(*row, len(matrix.columns)) for row in cells]
    if lookup.binary:
        detail = lookup.decision(model)
        for y, (counts, shares) in enumerate(cells):
            for x, outcome in enumerate(OUTCOMES[y]):
                texts[y][x] = f"{count(counts[x])}\n{outcome}\n{percent(shares[x])} of row"
    rows = _names(labels)
    columns = rows + [matrix.rest.replace(" ", "\n")] * (len(matrix.columns) > len(rows))
    if _crowded(rows, columns) and _widest(rows) > 10:
        # Letters head the columns, and the rows spell them out.
        columns[: len(rows)] = ascii_uppercase[: len(rows)]
        rows = [f"{row}  {letter}" for row, letter in zip(rows, columns, strict=False)]
    title = lookup.of("Confusion matrix", model)
    return _Map(title, detail, "Predicted", "Actual", rows, columns, matrix.shares, texts)


def size(scene: Scene) -> tuple[float, float]:
    """The inches in which every number can be read."""
    shown = _map(scene)
    cell = 0.05 + 0.085 * _widest(chain(*shown.texts))
    across = 0.4 + 0.075 * _widest(shown.rows) + cell * len(shown.columns)
    return max(WIDTH, across), max(3.6, 1.2 + 0.33 * len(shown.rows))


def confusion(ax: Axes, scene: Scene) -> None:
    title, detail, across, down, rows, columns, shares, texts = _map(scene)
    frame(ax, title, detail, across, down, grid=None)
    edges = (np.arange(len(names) + 1) - 0.5 for names in (columns, rows))
    ax.pcolormesh(*edges, np.array(shares), cmap="Blues", vmin=-0.05, vmax=1, ec="white", lw=1)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.set_yticks(range(len(rows)), rows)
    ax.set_xticks(range(len(columns)), columns)
    if across and _crowded(rows, columns):
        slant(ax)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    for y, (row_shares, row_texts) in enumerate(zip(shares, texts, strict=True)):
        for x, (share, text) in enumerate(zip(row_shares, row_texts, strict=True)):
            if text:
                ink = "white" if share > 0.6 else "black"
                label = ax.text(x, y, text, ha="center", va="center", color=ink, fontsize=10)
                label.set_in_layout(False)
