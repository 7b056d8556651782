"""A regression's rows: predicted against actual, and the misses."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import SymmetricalLogLocator

from fourfold.kernels.arrays import Array
from fourfold.render.plots import style
from fourfold.render.plots.style import MARKERS, Keys, Scene, guide
from fourfold.stats.results import Scatter
from fourfold.wording import measured


def _scale(ax: Axes, axis: str, values: Array) -> str:
    """Go logarithmic, except around zero, where a few huge values would flatten the rest.

    Returns what the axis's label should add.
    """
    sizes = np.abs(values[values != 0])
    heavy = len(sizes) > 20 and sizes.max() > 25 * np.median(sizes)
    line = ax.xaxis if axis == "x" else ax.yaxis
    if heavy:
        linear = float(10 ** np.floor(np.log10(np.median(sizes))))
        (ax.set_xscale if axis == "x" else ax.set_yscale)("symlog", linthresh=linear, linscale=0.8)
        # A little above the limit, or rounding in its logarithm puts a tick on top of 0.
        locator = SymmetricalLogLocator(linthresh=1.01 * linear, base=10)
        locator.set_params(numticks=11 if axis == "y" else 7 if sizes.max() < 1e6 else 3)
        line.set_major_locator(locator)
        ax.autoscale(axis="x" if axis == "x" else "y")
    else:
        ax.locator_params("x" if axis == "x" else "y", nbins=5)
    style.quantities(line)
    return " (log scale)" if heavy else ""


def _dots(
    ax: Axes, scene: Scene, place: Callable[[Scatter], tuple[Array, Array]]
) -> tuple[Keys, str, Array, Array]:
    """Draw each model's rows. Returns the legend, the subtitle, and all the coordinates."""
    lookup = scene.lookup
    scatters, headline = scene.select(lookup.results.scatters), lookup.results.headline
    keys: Keys = []
    for scatter, marker in zip(scatters, MARKERS, strict=False):
        color, few = scene.color(scatter.model), len(scatter.actual) < 300
        # As vectors, thousands of dots would make a page megabytes long.
        alpha, size = (0.7, 5) if few else (0.3, 3)
        ax.plot(*place(scatter), marker, c=color, ms=size, mew=0, alpha=alpha, rasterized=not few)
        about, measure = lookup.about[headline], lookup.measures(scatter.model).get(headline)
        text = scene.named(
            scatter.model, f"{about.title} {measured(about, measure.value if measure else None)}"
        )
        keys.append((Line2D([], [], marker=marker, linestyle="", color=color), text))
    sampled = any(
        len(s.actual) < (lookup.models[s.model].rows or lookup.results.rows) for s in scatters
    )
    detail = "a sample of rows, and the largest misses" if sampled else ""
    x, y = (np.concatenate(side) for side in zip(*map(place, scatters), strict=True))
    return keys, detail, x, y


def predicted(ax: Axes, scene: Scene) -> None:
    keys, detail, x, y = _dots(ax, scene, lambda rows: (rows.actual, rows.predicted))
    both = np.concatenate([x, y])
    ends = [both.min(), both.max()]
    keys.append((ax.plot(ends, ends, **guide(zorder=3))[0], "perfect"))
    across, up = "Actual" + _scale(ax, "x", both), "Predicted" + _scale(ax, "y", both)
    style.frame(ax, "Predicted against actual", detail, across, up)
    style.legend(ax, keys)


def residuals(ax: Axes, scene: Scene) -> None:
    keys, detail, x, y = _dots(ax, scene, lambda s: (s.predicted, s.actual - s.predicted))
    keys.append((ax.axhline(0, **guide(zorder=3)), "no error"))
    across, up = "Predicted" + _scale(ax, "x", x), "Actual - predicted" + _scale(ax, "y", y)
    style.frame(ax, "Residuals", detail, across, up)
    style.legend(ax, keys)
