"""What the scores look like, and whether they can be read as probabilities."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from fourfold.formulas.declaration import ratio
from fourfold.render.plots import style
from fourfold.render.plots.style import BLUE, GREY, RED, Keys, Scene, guide
from fourfold.wording import percent, shown


def calibration(ax: Axes, scene: Scene) -> None:
    lookup = scene.lookup
    keys: Keys = []
    top = 0.0
    for bins in scene.select(lookup.results.reliability):
        color, error = scene.color(bins.model), lookup.measures(bins.model).get("ece")
        ax.fill_between(bins.expected, bins.low, bins.high, color=color, alpha=0.14, linewidth=0)
        ax.vlines(bins.expected, bins.low, bins.high, color=color, alpha=0.3, linewidth=1)
        [line] = ax.plot(bins.expected, bins.observed, "o-", color=color, markersize=4)
        detail = f"error {percent(error.value)}" if error else ""
        keys.append((line, scene.named(bins.model, detail)))
        top = max(top, np.nanmax(np.concatenate([bins.expected, bins.observed])))
    keys.append((ax.plot([0, 1], [0, 1], **guide())[0], "perfect"))
    observed = f"Share that really is {shown(lookup.results.positive, 20)}"
    style.frame(ax, "Calibration", f"with a {lookup.level} band", "Stated probability", observed)
    top = min(1.0, 1.5 * top) or 1.0
    limits = (-0.02 * top, 1.02 * top)
    ax.set(xlim=limits, ylim=limits)
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
    style.percentages(ax.xaxis, ax.yaxis)
    style.legend(ax, keys)


def scores(ax: Axes, scene: Scene) -> None:
    """Each class as shares of itself, so that a rare one shows; negatives hang below the axis."""
    results = scene.lookup.results
    histograms = scene.select(results.histograms)
    negative, positive = (shown(label, 18) for label in (results.labels[0], results.positive))
    keys: Keys = []
    for histogram in histograms:
        sides = ((histogram.positives, 1, RED, positive), (histogram.negatives, -1, BLUE, negative))
        for weight_sum, sign, color, label in sides:
            shares = sign * np.nan_to_num(ratio(weight_sum, float(weight_sum.sum())))
            if len(histograms) == 1:
                bars = ax.stairs(shares, histogram.edges, fill=True, color=color, alpha=0.85)
                keys.append((bars, f"actual {label}"))
                continue
            color = scene.color(histogram.model)
            ax.stairs(shares, histogram.edges, fill=True, color=color, alpha=0.12)
            bars = ax.stairs(shares, histogram.edges, color=color, linewidth=1.4)
            keys += [(bars, scene.named(histogram.model))] if sign > 0 else []
    ax.axhline(0, color=GREY, linewidth=0.8)
    title = "Scores by actual class"
    title = scene.lookup.of(title, scene.models[0]) if len(histograms) == 1 else title
    style.frame(
        ax, title, f"class {positive} above, {negative} below", "Score", "Share of the class"
    )
    ax.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{abs(100 * share):g}%"))
    style.quantities(ax.xaxis)
    style.legend(ax, keys + style.in_use(ax, scene))
