"""Plots of a report. Matplotlib loads when the first one is drawn."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fourfold.render.advised import as_advised
from fourfold.render.lookup import Lookup
from fourfold.stats.results import Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot(
    results: Results,
    kind: str | None = None,
    ax: Axes | None = None,
    *,
    model: str | None = None,
    metric: str | None = None,
) -> Axes:
    """Draw one kind of plot on `ax`, or on a new pyplot figure."""
    from fourfold.render.plots import figures, kinds

    panel = kinds.chosen(Lookup(results), kind, model, metric)
    if ax is not None:
        panel.draw(ax)
        return ax
    # Through pyplot, so that `plt.show()` and notebooks display it.
    from matplotlib import pyplot

    figure, ax = pyplot.subplots(figsize=figures.size(panel), layout="constrained")
    try:
        panel.draw(ax)
    except BaseException:
        pyplot.close(figure)
        raise
    return ax


def overview(results: Results, ending: str) -> bytes:
    """The conclusion and up to six plots, as the content of a "png" or "svg" file."""
    from fourfold.render.plots import figures

    return figures.overview(as_advised(results), ending)
