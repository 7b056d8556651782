"""The kinds of plot: what draws each, which models it can show, and how to read it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from matplotlib.axes import Axes

from fourfold.errors import InputError, listed, quoted
from fourfold.render.lookup import Lookup
from fourfold.render.plots import (
    depths,
    forecasts,
    forest,
    heatmap,
    reliability,
    scatters,
    tradeoffs,
)
from fourfold.render.plots.style import COLORS, ModelRecord, Scene, literal
from fourfold.stats.results import Curve, Results
from fourfold.wording import plural

_CLASS_PANELS = 4
"""Each holds up to twelve curves, and a page has to stay small."""


class Kind(NamedTuple):
    draw: Callable[[Axes, Scene], None]
    records: Callable[[Results], Iterable[ModelRecord]]
    """What it draws. It applies to the models that have some."""
    needs: str
    caption: str
    section: str
    """Where it stands on the page. Without one, it is drawn only for want of another."""
    secondary: bool = False
    size: Callable[[Scene], tuple[float, float]] | None = None


def _binary_curves(results: Results) -> Iterable[Curve]:
    return results.curves if results.positive is not None else ()


# In order of preference, for the default plot and for the overview.
KINDS = {
    "confusion": Kind(
        heatmap.confusion,
        lambda results: results.confusion,
        "predicted classes",
        "Colour shows each cell's share of its actual class, so that a rare class stands out too.",
        "confusion",
        size=heatmap.size,
    ),
    "series": Kind(
        forecasts.series,
        lambda results: results.worst_series,
        "forecasts and mistakes=",
        "The series with the largest errors, each on its own scale.",
        "misses",
        size=forecasts.series_size,
    ),
    "predicted": Kind(
        scatters.predicted,
        lambda results: results.scatters,
        "a regression",
        "Each dot is a row. Dots under the line were predicted too low.",
        "misses",
    ),
    "residuals": Kind(
        scatters.residuals,
        lambda results: results.scatters,
        "a regression",
        "Dots above the line were predicted too low. A slope or a fan is a pattern in the misses.",
        "misses",
    ),
    "depth": Kind(
        depths.depth,
        lambda results: results.depth_curves,
        "a ranking",
        "The metric when only the top results count. Dashed lines shuffle the same items.",
        "metrics",
    ),
    "roc": Kind(
        tradeoffs.roc,
        lambda results: results.curves,
        "scores",
        "Positives found against false alarms, at every threshold. Top left is best.",
        "scores",
    ),
    "precision_recall": Kind(
        tradeoffs.precision_recall,
        lambda results: results.curves,
        "scores",
        "How often a flag is right, as more of the positives are found. Top right is best.",
        "scores",
    ),
    "cost": Kind(
        tradeoffs.cost,
        lambda results: [curve for curve in _binary_curves(results) if curve.cost is not None],
        "binary scores and costs",
        "The total cost at each threshold. On new rows, expect more than at its lowest point.",
        "decisions",
    ),
    "comparison": Kind(
        forest.comparison,
        lambda results: [row for row in results.differences if row.value is not None],
        "several models",
        "A difference whose interval crosses the dashed line could be chance.",
        "comparison",
        size=forest.comparison_size,
    ),
    "weak": Kind(
        forest.weaknesses,
        lambda results: [fault for size in results.slices for fault in size.faults],
        "a weak slice",
        "A slice is weak if the model is at fault there, not if its rows are merely hard.",
        "slices",
        size=forest.weaknesses_size,
    ),
    "trend": Kind(
        forest.trend,
        lambda results: [row for row in results.metrics if row.slice and results.trends],
        "bins or periods to slice by",
        "A point whose interval is far from the dashed line stands out. Long lines mean few rows.",
        "slices",
    ),
    "slices": Kind(
        forest.slices,
        lambda results: [row for row in results.metrics if row.slice is not None],
        "columns to slice by",
        "A slice whose interval is far from the dashed line stands out.",
        "slices",
        size=forest.slices_size,
    ),
    "calibration": Kind(
        reliability.calibration,
        lambda results: results.reliability,
        "binary probabilities",
        "If the probabilities mean what they say, the band covers the dashed line.",
        "scores",
        secondary=True,
    ),
    "threshold": Kind(
        tradeoffs.threshold,
        _binary_curves,
        "binary scores",
        "Raising the threshold flags fewer rows: recall falls, and precision usually rises.",
        "decisions",
        secondary=True,
    ),
    "scores": Kind(
        reliability.scores,
        lambda results: results.histograms,
        "binary scores",
        "The less the two classes share the same scores, the better a threshold can part them.",
        "scores",
        secondary=True,
    ),
    "metric": Kind(
        forest.estimates,
        lambda results: [row for row in results.measures if row.metric == results.deciding],
        "a metric",
        "The dot is the value on these rows, and the line its interval.",
        "",
        size=forest.estimates_size,
    ),
}


class Panel(NamedTuple):
    """One kind of plot, of some models."""

    kind: str
    scene: Scene
    left_out: int = 0
    """The models for which there was no room."""
    secondary: bool = False

    def on(self, metric: str | None) -> Panel:
        return self._replace(scene=self.scene._replace(metric=metric))

    @property
    def by_class(self) -> bool:
        """Whether it has a line for each class, which leaves no room for a second model."""
        return not self.scene.lookup.binary and self.kind in ("roc", "precision_recall")

    def draw(self, ax: Axes) -> None:
        KINDS[self.kind].draw(ax, self.scene)
        if self.left_out and (legend := ax.get_legend()):
            legend.set_title(f"{plural(self.left_out, 'weaker model')} not shown")
            legend.get_title().set_fontsize(9)
        literal(ax)


def _unlike_scales(scene: Scene) -> bool:
    """Whether one model's scores would shrink to a sliver beside another's."""
    edges = [histogram.edges for histogram in scene.select(scene.lookup.results.histograms)]
    whole = max(each[-1] for each in edges) - min(each[0] for each in edges)
    return any(each[-1] - each[0] < whole / 8 for each in edges)


def panels(lookup: Lookup, kind: str, model: str | None = None) -> list[Panel]:
    """One panel that overlays the models, or one for each where that cannot be done."""
    drawn = {record.model for record in KINDS[kind].records(lookup.results)}
    most = forest.MOST_ROWS if kind == "comparison" else len(COLORS)
    drawn = drawn if model is None else drawn & {model}
    models = lookup.leading(most, drawn)
    if not models:
        return []
    overlay = Panel(kind, Scene(lookup, models), len(drawn) - len(models))
    if overlay.by_class:
        models = lookup.leading(_CLASS_PANELS, drawn)
    if (
        kind in ("confusion", "series")
        or (kind == "cost" and not lookup.results.paired)
        or overlay.by_class
        or (kind == "scores" and _unlike_scales(overlay.scene))
    ):
        featured = lookup.featured(models)
        models = lookup.ranked(models) if kind == "series" else models
        return [Panel(kind, Scene(lookup, [m]), secondary=m not in featured) for m in models]
    if kind == "trend":
        along = (overlay.scene._replace(columns=columns) for columns in lookup.results.trends)
        return [overlay._replace(scene=scene, secondary=at > 3) for at, scene in enumerate(along)][
            :8
        ]
    if kind == "slices":
        results, sliced = lookup.results, lookup.sliced_metrics(models[0])
        claims = (h.metric for h in results.highlights if h.code != "no-better-than-baseline")
        if evidence := [metric for metric in dict.fromkeys(claims) if metric in sliced]:
            return [overlay.on(metric) for metric in evidence]
        drawn_elsewhere = all(s.found or s.slice.columns in results.trends for s in results.slices)
        return [overlay._replace(secondary=drawn_elsewhere)]
    return [overlay]


def chief(lookup: Lookup) -> Panel | None:
    """The picture that matters most: the one behind the conclusion's instruction."""
    results = lookup.results
    order = ["cost"] * (results.paired and bool(results.advised))
    doubted = all(
        (model, results.deciding) not in results.above_baseline for model in lookup.models
    )
    order += ["metric"] * (doubted and bool(lookup.baselines(results.deciding, [*lookup.models])))
    order += ["comparison", *["threshold"] * bool(results.advised), "predicted", "depth"]
    order += ["confusion", "threshold", "roc", "trend", "slices", "metric"]
    candidates = (panel for kind in order for panel in panels(lookup, kind))
    return next((panel for panel in candidates if not panel.secondary), None)


def chosen(lookup: Lookup, kind: str | None, model: str | None, metric: str | None) -> Panel:
    """The panel that a caller asked for, or an error that says what there is."""
    if model is not None and model not in lookup.models:
        raise InputError(f"There is no model {quoted(model)}. Choose from {listed(lookup.models)}.")
    available = {name: group[0] for name in KINDS if (group := panels(lookup, name, model))}
    kind = next(iter(available), "confusion") if kind is None else kind
    if not isinstance(kind, str) or kind not in available:
        problem = f"There is no plot {quoted(kind)}."
        if isinstance(kind, str) and kind in KINDS:
            problem = f"The {kind} plot needs {KINDS[kind].needs}."
            if panels(lookup, kind):
                problem = f"There is no {kind} plot of the model {quoted(model)}."
        raise InputError(f"{problem} Choose from {listed(available, len(KINDS)) or 'none'}.")
    if metric is not None and kind not in ("slices", "trend", "comparison", "metric"):
        raise InputError(
            f"Only the slices, trend, comparison and metric plots take a metric, not {kind}."
        )
    return available[kind].on(metric)
