"""Estimates with their intervals, of models, their differences, slices and trends."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from fourfold.errors import InputError, listed, quoted
from fourfold.formulas.declaration import Description
from fourfold.render.plots import style
from fourfold.render.plots.style import BLUE, COLORS, GREY, MARKERS, RED, WIDTH, Keys, Scene, guide
from fourfold.slices.weak_slices import FAULTS, OF_LEVEL, reason
from fourfold.stats.results import Difference, Measure, SliceSize, Weakness
from fourfold.wording import clip, percent, shortened, shown, slice_name, two_lines, width

MOST_ROWS, _MOST_WEAK = 16, 6
_VERDICTS = {"better": (BLUE, "o"), "worse": (RED, "D"), "unclear": (GREY, "s")}
_VERDICTS["different"] = ("black", "v")


def _whisker(ax: Axes, y: float, row: Measure | Difference, color: str, marker: str) -> Artist:
    if row.low is not None and row.high is not None:
        ax.plot([row.low, row.high], [y, y], color=color, linewidth=1.6, solid_capstyle="butt")
    value = math.nan if row.value is None else row.value
    return ax.plot(value, y, marker, color=color, markersize=5.5)[0]


def _rows(ax: Axes, labels: list[str], rates: bool) -> None:
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.locator_params("x", nbins=4)
    (style.percentages if rates else style.quantities)(ax.xaxis)


def _chosen(scene: Scene, available: list[str], step: int = 1) -> str:
    """By default the deciding metric or, with a `step` of -1, the headline."""
    usual = (metric for metric in scene.lookup.decisive[::step] if metric in available)
    metric = scene.metric or next(usual, available[0])
    if metric not in available:
        known = listed(available, len(available))
        raise InputError(f"This plot has no metric {quoted(metric)}. Choose from {known}.")
    return metric


def _axis_title(metric: Description) -> str:
    return f"{metric.title} ({metric.direction})"


def _height(rows: float) -> tuple[float, float]:
    return WIDTH, max(2.4, 1.55 + 0.3 * rows)


def _notable(scene: Scene) -> list[SliceSize]:
    most = min(MOST_ROWS, 3 * MOST_ROWS // len(scene.models))
    return scene.lookup.notable(scene.lookup.results.slices, scene.models, most)


def _looks_weak(size: SliceSize, models: Sequence[str]) -> bool:
    """Whether it has a fault that shows in its errors, as scores that are all too high need not."""
    return any(fault.model in models and fault.fault not in OF_LEVEL for fault in size.faults)


def _weaknesses(scene: Scene) -> list[tuple[SliceSize, Weakness]]:
    """The most significant fault, and the others of its kind, which can share its axis."""
    faults = [(s, fault) for s in scene.lookup.results.slices for fault in scene.select(s.faults)]
    faults.sort(key=lambda pair: pair[1].p_value)
    return [pair for pair in faults if pair[1].fault == faults[0][1].fault]


def weaknesses_size(scene: Scene) -> tuple[float, float]:
    return _height(2 * len(_weaknesses(scene)[:_MOST_WEAK]))


def weaknesses(ax: Axes, scene: Scene) -> None:
    """The number that made each slice weak, beside what it should have been."""
    lookup, faults = scene.lookup, _weaknesses(scene)[:_MOST_WEAK]
    for y, (size, fault) in enumerate(faults):
        ax.plot([fault.value, fault.expected], [y, y], color=GREY, linewidth=1.6)
        keys: Keys = [
            (ax.plot(fault.value, y, "o", color=RED)[0], "in the slice"),
            (ax.plot(fault.expected, y, "o", color=GREY, mfc="white")[0], "to be expected"),
        ]
        whose = f"{lookup.short(fault.model, 16)}, " * lookup.several
        text = f"{whose}{slice_name(size.slice, 52 - width(whose))}\n{clip(reason(fault), 56)}"
        ax.text(0, y - 0.12, text, fontsize=9.5, va="bottom", transform=ax.get_yaxis_transform())
    drawn, total = len({s for s, _ in faults}), sum(bool(s.weak) for s in lookup.results.slices)
    heading = "Why slices are weak" + f" ({drawn} of {total:,})" * (drawn < total)
    style.frame(ax, heading, "", "", "", grid="x")
    _rows(ax, [""] * len(faults), FAULTS[fault.fault][0] is percent)
    ax.set_ylim(len(faults) - 0.75, -0.8)
    ax.margins(x=0.25)
    style.legend(ax, keys)


def slices_size(scene: Scene) -> tuple[float, float]:
    models = len(scene.models)
    return _height(len(_notable(scene)) * max(1, models / 3) + models * (models > 2) / 2)


def slices(ax: Axes, scene: Scene) -> None:
    lookup, models, sizes = scene.lookup, scene.models, _notable(scene)
    metric = _chosen(scene, lookup.sliced_metrics(models[0]), -1)
    keys: Keys = []
    for index, model in enumerate(models):
        color, shift = scene.color(model), (index - (len(models) - 1) / 2) * 0.6 / len(models)
        measures = [lookup.measures(model, part=size.slice).get(metric) for size in sizes]
        marks = [
            _whisker(ax, y + shift, m, color, MARKERS[index]) for y, m in enumerate(measures) if m
        ]
        keys += [(mark, scene.named(model)) for mark in marks[:1]]
        overall = lookup.measures(model).get(metric)
        if overall and overall.value is not None:
            ax.axvline(overall.value, **guide(color=color))
    total = len(lookup.results.slices)
    heading = f"{lookup.about[metric].title} by slice" + f" ({len(sizes)} of {total:,})" * (
        len(sizes) < total
    )
    detail = f"{lookup.level} intervals; dashed: all rows"
    style.frame(ax, heading, detail, _axis_title(lookup.about[metric]), "", grid="x")
    weak = [_looks_weak(size, models) for size in sizes]
    names = two_lines([slice_name(size.slice, 200) for size in sizes], 23)
    labels = [name + " (weak)" * marked for name, marked in zip(names, weak, strict=True)]
    _rows(ax, labels, lookup.about[metric].rate)
    for y in np.flatnonzero(weak):
        ax.axhspan(y - 0.5, y + 0.5, color=RED, alpha=0.08, linewidth=0)
    style.legend(ax, keys if lookup.several else [])


def trend(ax: Axes, scene: Scene) -> None:
    """A metric along bins or periods."""
    lookup = scene.lookup
    sizes = [s for s in lookup.results.slices if s.slice.columns == scene.columns and not s.found]
    # Rows without a value have no place in the order.
    sizes = [size for size in sizes if all(value is not None for _, value in size.slice)] or sizes
    metric = _chosen(scene, lookup.sliced_metrics(scene.models[0]), -1)
    about, few, keys = lookup.about[metric], len(sizes) <= 24, Keys()
    weak = []
    for index, model in enumerate(scene.models):
        measures = (lookup.measures(model, part=size.slice).get(metric) for size in sizes)
        ends = [(m.value, m.low, m.high) if m else (None,) * 3 for m in measures]
        value, low, high = np.array(ends, float).T
        shift = (index - (len(scene.models) - 1) / 2) * 0.4 / len(scene.models)
        x, color = np.arange(len(sizes)) + shift * few, scene.color(model)
        if few:
            ax.vlines(x, low, high, color=color, linewidth=1.4, alpha=0.6)
        else:
            ax.fill_between(x, low, high, color=color, linewidth=0, alpha=0.18)
        [line] = ax.plot(x, value, marker=MARKERS[index], color=color, ms=4.5 if few else 1, lw=1.3)
        keys += [(line, scene.named(model))] * lookup.several
        if (overall := lookup.measures(model).get(metric)) and overall.value is not None:
            ax.axhline(overall.value, **guide(color=color))
        weak += [at for at, size in enumerate(sizes) if _looks_weak(size, [model])]
    along = (lookup.measures(scene.models[0], part=size.slice).get(metric) for size in sizes)
    if (
        len(set(baselines := [m and m.baseline for m in along]) - {None}) > 1
        and "history" in about.needs
    ):
        keys.append((ax.plot(np.array(baselines, float), **guide(linestyle=":"))[0], "baseline"))
    bands = [ax.axvspan(at - 0.5, at + 0.5, color=RED, alpha=0.12, lw=0) for at in set(weak)]
    column = " and ".join(shown(name, 24) for name in scene.columns)
    detail = f"{lookup.level} intervals; dashed: all rows"
    style.frame(ax, f"{about.title} by {column}", detail, "", _axis_title(about))
    texts = [", ".join(shown(value) for _, value in size.slice) for size in sizes]
    every = math.ceil(len(sizes) / 12)
    ax.set_xticks(range(0, len(sizes), every), shortened(texts, 20)[::every])
    if (max(map(width, texts)) + 2) * len(texts[::every]) > 46:
        style.slant(ax)
    (style.percentages if about.rate else style.quantities)(ax.yaxis)
    style.legend(ax, keys + [(band, "weak") for band in bands[:1]])


def estimates_size(scene: Scene) -> tuple[float, float]:
    return _height(len(scene.models) + 1)


def estimates(ax: Axes, scene: Scene) -> None:
    lookup = scene.lookup
    metric = _chosen(scene, lookup.overall)
    about, models = lookup.about[metric], lookup.abreast(len(COLORS), scene.models)
    for y, model in enumerate(models):
        if (measure := lookup.measures(model).get(metric)) and measure.value is not None:
            ax.barh(y, measure.value, 0.5, color=scene.color(model), alpha=0.25)
            _whisker(ax, y, measure, scene.color(model), "o")
    style.frame(ax, about.title, f"{lookup.level} intervals", _axis_title(about), "", grid="x")
    _rows(ax, [lookup.short(model, 22) for model in models], about.rate)
    if about.rate and about.bounds == (0, 1):
        ax.set_xlim(0, 1.02)
    baselines = [(y, b) for y, m in enumerate(models) for b in lookup.baselines(metric, [m])]
    marks = [ax.plot([at, at], [y - 0.5, y + 0.5], **guide())[0] for y, at in baselines]
    style.legend(ax, [(mark, "baseline") for mark in marks[:1]])


def _scale_of(declared: Description) -> object:
    """Metrics that agree in this can share an axis: bounded ones, or those in the same unit."""
    return math.isfinite(sum(declared.bounds)) or (declared.rate, declared.best)


def _compared(scene: Scene) -> tuple[list[Difference], bool]:
    """The differences to draw, and whether they are all of one metric."""
    lookup = scene.lookup
    if len(scene.models) > 1 and scene.metric is None and len(lookup.results.against_best) > 1:
        return list(lookup.results.against_best[:MOST_ROWS]), True
    differences = [row for row in scene.select(lookup.results.differences) if row.value is not None]
    metric = _chosen(scene, list(dict.fromkeys(row.metric for row in differences)))
    models = list(dict.fromkeys(row.model for row in differences))
    scale = _scale_of(lookup.about[metric])
    rows = [row for row in differences if _scale_of(lookup.about[row.metric]) == scale]
    alone = scene.metric is not None or len(models) > 1
    if alone:
        rows = [row for row in rows if row.metric == metric]
    else:
        # A pair's key metrics, and whatever else is clear.
        rows = [
            r for r in rows if r.metric in (metric, *lookup.key_metrics) or r.verdict != "unclear"
        ]
    rows.sort(key=lambda row: (row.metric != metric, row.metric not in lookup.key_metrics))
    return rows if alone else rows[: MOST_ROWS // 2], alone


def comparison_size(scene: Scene) -> tuple[float, float]:
    return _height(len(_compared(scene)[0]) + 1)


def comparison(ax: Axes, scene: Scene) -> None:
    lookup, (rows, alone) = scene.lookup, _compared(scene)
    metric, models = rows[0].metric, list(dict.fromkeys(row.model for row in rows))
    marks = {
        row.verdict: _whisker(ax, y, row, *_VERDICTS[row.verdict]) for y, row in enumerate(rows)
    }
    ax.axvline(0, **guide())
    labels = [
        lookup.short(row.model, 22) if alone else lookup.about[row.metric].title for row in rows
    ]
    who = lookup.short(models[0], 20) if len(models) == 1 else "Each model"
    total = len(lookup.models) - 1
    who = f"{len(models)} of {total:,} models" if 1 < len(models) < total else who
    points = all(lookup.about[row.metric].rate for row in rows)
    across = "Difference" + " (percentage points)" * points
    detail = f"{lookup.about[metric].title}, " * alone + f"{lookup.level} intervals"
    heading = f"{who} minus {lookup.short(rows[0].against, 20)}"
    style.frame(ax, heading, detail, across, "", grid="x")
    _rows(ax, two_lines(labels, 22 if alone else 17), points)
    style.legend(ax, [(marks[verdict], verdict) for verdict in _VERDICTS if verdict in marks])
