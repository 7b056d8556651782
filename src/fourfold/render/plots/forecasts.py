"""The series whose forecasts missed worst."""

from __future__ import annotations

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fourfold.render.plots import style
from fourfold.render.plots.style import Keys, Scene
from fourfold.wording import number, shown


def series_size(scene: Scene) -> tuple[float, float]:
    return style.WIDTH, 1.3 + 1.25 * len(scene.select(scene.lookup.results.worst_series))


def series(ax: Axes, scene: Scene) -> None:
    """Of one model, each series in a strip with its own scale."""
    worst = scene.select(scene.lookup.results.worst_series)
    measure = "MASE" if "mase" in scene.lookup.about else "MAE"
    style.frame(ax, scene.lookup.of("Worst series", worst[0].model), "", "", "", grid=None)
    ax.set_axis_off()
    for at, (model, error, name, times, (truth, pred, *limits), level) in enumerate(worst):
        strip = ax.inset_axes((0, (len(worst) - at - 0.8) / len(worst), 1, 0.6 / len(worst)))
        color, steps, size = scene.color(model), range(len(times)), 3 * (len(times) <= 30)
        keys: Keys = [
            (strip.plot(truth, "o-", ms=size, color="black", lw=1.1)[0], "truth"),
            (strip.plot(pred, "o-", ms=size, color=color, lw=1.4)[0], "forecast"),
        ]
        if limits:
            band = strip.fill_between(steps, limits[0], limits[1], color=color, alpha=0.2, lw=0)
            keys.append((band, f"{level:g}% interval"))
        style.frame(strip, "", "", "", "")
        title = f"{shown(name, 30)}: " * (name is not None) + f"{measure} {number(error, 3)}"
        strip.set_title(title, loc="left", fontsize=9.5, pad=2)
        strip.set_xticks([steps[0], steps[-1]], [str(times[0]), str(times[-1])])
        strip.yaxis.set_major_locator(MaxNLocator(3))
        style.quantities(strip.yaxis)
    style.legend(ax, keys)
