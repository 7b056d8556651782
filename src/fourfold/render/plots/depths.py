"""A ranking's metric by how far down the results are read."""

from __future__ import annotations

from matplotlib.axes import Axes

from fourfold.render.plots import style


def depth(ax: Axes, scene: style.Scene) -> None:
    keys: style.Keys = []
    for curve in (curves := scene.select(scene.lookup.results.depth_curves)):
        color = scene.color(curve.model)
        [line] = ax.plot(curve.depths, curve.values, "o-", color=color, markersize=4)
        [guide] = ax.plot(curve.depths, curve.baselines, **style.guide(color=color))
        keys.append((line, scene.named(curve.model)))
    style.frame(ax, f"{curve.title} by depth", "", "Results read", curve.title)
    ax.set(xscale="log", xticks=max((c.depths for c in curves), key=len), ylim=(0, None))
    style.quantities(ax.xaxis)
    style.legend(ax, [*keys, (guide, "in random order")])
