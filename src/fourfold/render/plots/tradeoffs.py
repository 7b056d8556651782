"""What happens as the threshold moves: ROC, precision against recall, rates and cost."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fourfold.formulas.declaration import ratio
from fourfold.kernels.arrays import Array
from fourfold.render.content.decision_tables import written
from fourfold.render.lookup import RATES, rates
from fourfold.render.plots import style
from fourfold.render.plots.style import COLORS, DASHES, GREY, Keys, Scene, guide
from fourfold.stats.results import Curve
from fourfold.wording import measured, number, percent, shown

_CLASS_POINTS = 300
"""A dozen whole curves for each model would make a page megabytes long."""
_DOT: dict[str, Any] = {"marker": "o", "linestyle": "", "markersize": 7, "mec": "white"}


def _positive(scene: Scene) -> str:
    return f"positive class {shown(scene.lookup.results.positive, 28)}"


def _operating_point(scene: Scene, model: str) -> Curve | None:
    """A binary model's own predictions, as the first point of a curve."""
    lookup = scene.lookup
    if model not in lookup.cells:
        return None
    negatives, positives = lookup.matrix(model, lookup.results.labels).counts
    tp, fp = (np.array([row[1], sum(row)]) for row in (positives, negatives))
    return Curve(model, lookup.results.positive, np.array([]), tp, fp, None)


def _trace(
    ax: Axes,
    scene: Scene,
    place: Callable[[Curve], tuple[Array, Array]],
    area: str,
    short: str,
    how: str,
) -> tuple[Keys, str]:
    """Draw a line per model, or per class of one model. Returns the legend and the subtitle."""
    lookup = scene.lookup
    curves = scene.select(lookup.results.curves)
    keys: Keys = []
    if not lookup.binary:
        for index, curve in enumerate(curves):
            color, dashes = COLORS[index % len(COLORS)], DASHES[index // len(COLORS) % len(DASHES)]
            kept = np.unique(np.linspace(0, len(curve.tp) - 1, _CLASS_POINTS).astype(int))
            x, y = (side[kept] for side in place(curve))
            [line] = ax.plot(x, y, color=color, linestyle=dashes, linewidth=1.4, drawstyle=how)
            keys.append((line, shown(curve.label, 20)))
        whole = len(curves) == len(lookup.results.labels)
        which = "each class" if whole else f"the {len(curves)} weakest classes"
        return keys, lookup.of(f"{which} against the rest", curves[0].model)
    points = False
    for curve in curves:
        color, measure = scene.color(curve.model), lookup.measures(curve.model).get(area)
        [line] = ax.plot(*place(curve), color=color, linewidth=1.8, drawstyle=how)
        detail = f"{short} {measured(lookup.about[area], measure.value)}" if measure else ""
        keys.append((line, scene.named(curve.model, detail)))
        if point := _operating_point(scene, curve.model):
            x, y = (side[0] for side in place(point))
            ax.plot(x, y, color=color, zorder=4, clip_on=False, **_DOT)
            points |= bool(np.isfinite(x + y))
    if points:
        label = "as predicted" if lookup.tallied is lookup.results else "as advised"
        keys.append((Line2D([], [], color=GREY, **_DOT), label))
    return keys, _positive(scene)


def _unit_square(ax: Axes) -> None:
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    style.percentages(ax.xaxis, ax.yaxis)


def roc(ax: Axes, scene: Scene) -> None:
    def place(curve: Curve) -> tuple[Array, Array]:
        return ratio(curve.fp, curve.fp[-1]), rates(curve)["recall"]

    keys, detail = _trace(ax, scene, place, "roc_auc", "AUC", "default")
    keys.append((ax.plot([0, 1], [0, 1], **guide())[0], "chance"))
    style.frame(ax, "ROC curve", detail, "False positive rate", "True positive rate (recall)")
    _unit_square(ax)
    style.legend(ax, keys)


def precision_recall(ax: Axes, scene: Scene) -> None:
    def place(curve: Curve) -> tuple[Array, Array]:
        shares = rates(curve)
        precision = shares["precision"]
        if len(curve.thresholds):
            # Until a row is flagged there is no precision; the line starts level with the first.
            first = np.isfinite(precision).argmax()
            precision[:first] = precision[first]
        return shares["recall"], precision

    keys, detail = _trace(ax, scene, place, "average_precision", "AP", "steps-pre")
    curves = scene.select(scene.lookup.results.curves)
    shares = [float(rates(curve)["precision"][-1]) for curve in curves]
    if scene.lookup.binary and not scene.lookup.results.paired:
        for curve, share in zip(curves, shares, strict=True):
            line = ax.axhline(share, **guide(color=scene.color(curve.model)))
            keys.append((line, f"chance ({percent(share)})"))
    elif scene.lookup.binary:
        keys.append((ax.axhline(shares[0], **guide()), f"chance ({percent(shares[0])})"))
    else:
        keys.append((ax.axhline(float(np.mean(shares)), **guide()), "chance (mean)"))
    style.frame(ax, "Precision against recall", detail, "Recall", "Precision")
    _unit_square(ax)
    style.legend(ax, keys)


def _scores(curves: list[Curve]) -> Array:
    """Thresholds at even steps of the rows flagged."""
    steps = np.linspace(0, 1, 101)[1:]
    flagged = [(curve.tp + curve.fp) / (curve.tp[-1] + curve.fp[-1]) for curve in curves]
    steps_of_curves = [
        c.thresholds[[1, *f.searchsorted(steps)]] for c, f in zip(curves, flagged, strict=True)
    ]
    return np.concatenate(steps_of_curves)


def _threshold_axis(ax: Axes, scores: Array) -> str:
    """Spread out scores that crowd just above zero, as those of a rare class do."""
    low, middle, high = np.quantile(scores[np.isfinite(scores)], [0.02, 0.5, 1])
    crowded = scores.min() >= 0 and middle < high / 8 and low > high / 10_000
    ax.locator_params("x", nbins=6)
    if crowded:
        ax.set_xscale("log")
        ax.set_xlim(max(scores.min(), low / 10), high * 1.2)
    style.quantities(ax.xaxis)
    return "Threshold (log scale)" if crowded else "Threshold"


def threshold(ax: Axes, scene: Scene) -> None:
    curves = scene.select(scene.lookup.results.curves)
    alone = len(curves) == 1
    keys: Keys = []
    for index, (metric, dashes) in enumerate(
        zip(("f1", "precision", "recall"), DASHES, strict=True)
    ):
        for curve in curves:
            color = COLORS[index] if alone else scene.color(curve.model)
            x, y = curve.thresholds[1:], rates(curve)[metric][1:]
            [line] = ax.plot(x, y, color=color, linestyle=dashes, drawstyle="steps-post")
        keys.append((line if alone else Line2D([], [], color=GREY, ls=dashes), RATES[metric]))
    if not alone:
        keys += [(Line2D([], [], color=scene.color(m)), scene.named(m)) for m in scene.models]
    title = "Precision, recall and F1"
    title = scene.lookup.of(title, curves[0].model) if alone else title
    keys += style.in_use(ax, scene)
    style.frame(ax, title, _positive(scene), _threshold_axis(ax, _scores(curves)), "")
    ax.set_ylim(-0.02, 1.02)
    style.percentages(ax.yaxis)
    style.legend(ax, keys)


def cost(ax: Axes, scene: Scene) -> None:
    lookup, keys = scene.lookup, Keys()
    totals = {c.model: c.cost for c in scene.select(lookup.results.curves) if c.cost is not None}
    curves = [curve for curve in lookup.results.curves if curve.model in totals]
    none, every = totals[curves[0].model][[0, -1]]
    # Far above the cheaper way of doing without a model, nothing is worth seeing.
    top = 3 * min(none, every) or None
    near: list[float] = []
    for curve in curves:
        color, total = scene.color(curve.model), totals[curve.model]
        best, x = int(np.argmin(total)), curve.thresholds
        [line] = ax.plot(x[1:], total[1:], color=color, drawstyle="steps-post")
        ax.plot(x[best], total[best], color=color, zorder=4, **_DOT)
        lowest = written(lookup.cheapest[curve.model])
        keys.append((line, scene.named(curve.model, f"cheapest at {lowest}" if best else lowest)))
        near += x[1:][total[1:] <= (top or np.inf)].tolist()
    keys.append((ax.axhline(none, **guide()), f"flagging none ({number(none)})"))
    keys.append((ax.axhline(every, **guide(linestyle=":")), f"flagging all ({number(every)})"))
    zoomed = top is not None and max(none, every) > top and len(set(near)) > 1
    across = _threshold_axis(ax, np.array(near) if zoomed else _scores(curves))
    if zoomed and ax.get_xscale() == "linear":
        margin = (max(near) - min(near)) / 20
        ax.set_xlim(min(near) - margin, max(near) + margin)
    detail = "near its lowest" if zoomed else _positive(scene)
    title = "Cost of mistakes"
    style.frame(
        ax,
        lookup.of(title, curves[0].model) if len(curves) == 1 else title,
        detail,
        across,
        "Total cost on these rows",
    )
    ax.set_ylim(0, top if zoomed else None)
    style.quantities(ax.yaxis)
    style.legend(ax, keys)
