"""Figures that are made to be written out, apart from pyplot and the caller's style."""

from __future__ import annotations

import io
import math
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from matplotlib.figure import Figure

from fourfold.render.content.sections import heading
from fourfold.render.lookup import Lookup
from fourfold.render.plots.kinds import KINDS, Panel, panels
from fourfold.render.plots.style import literal
from fourfold.text.formats import clip, printable, shown, width, wrap

_OVERVIEW_PANELS = 6
_STYLE = {
    "axes.edgecolor": "#9ca3af",
    "svg.fonttype": "none",  # text stays text, which can be searched and takes the reader's fonts
    "font.sans-serif": ["DejaVu Sans", "Verdana"],  # about as wide, so the layout holds in either
    "path.simplify_threshold": 0.4,  # of a point: too little to see
}
_SETTINGS = threading.Lock()
"""Matplotlib's settings belong to the whole process."""


def size(panel: Panel) -> tuple[float, float]:
    """The inches that a panel needs, with room for its labels and legend."""
    labels = panel.scene.lookup.results.labels
    if panel.kind == "confusion" and len(labels) > 6:
        return (6.4, 5.6) if max(width(shown(label)) for label in labels) > 10 else (5.2, 4.8)
    crowd = 0 if panel.kind == "comparison" else max(0, len(panel.scene.models) - 2)
    return 5.2, 5.0 if panel.by_class else 4.4 + 0.35 * crowd


@contextmanager
def _house_style(salt: str) -> Iterator[None]:
    """The salt makes ids the same on every run, and different between the figures of a page."""
    with _SETTINGS, matplotlib.style.context(["default", _STYLE, {"svg.hashsalt": salt}]):
        yield


def _written(figure: Figure, ending: str) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings():
        if ending == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"]) if ending == "svg" else None
        figure.savefig(file, format=ending, dpi=130, metadata=unsigned)
    return file.getvalue()


def inline_svg(panel: Panel, salt: str) -> str:
    """A panel as an `<svg>` element that shares no ids or styles with the page around it."""
    with _house_style(salt):
        figure = Figure(size(panel), layout="constrained")
        panel.draw(figure.add_subplot())
        svg = _written(figure, "svg").decode()
    # These patterns cannot match users' text, in which "<" is escaped.
    svg = re.sub(r"<style[^<]*</style>", "", svg[svg.index("<svg") :])
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)
    # A tenth of a point is precise enough, and halves the size of a curve.
    svg = re.sub(r'<path d="[^"]*', lambda path: re.sub(r"(\.\d)\d+| (?=\n)", r"\1", path[0]), svg)
    return re.sub(r"\n\s*", " ", svg)


def overview(lookup: Lookup, ending: str) -> bytes:
    """The conclusion above the most telling plots, as a PNG or SVG file."""
    found = [panels(lookup, kind) for kind in KINDS]
    chosen = [panel for group in found for panel in group[:1]][:_OVERVIEW_PANELS]
    # Spare places go to the further panels of a kind.
    chosen += [panel for group in found for panel in group[1:]][: _OVERVIEW_PANELS - len(chosen)]
    chosen.sort(key=lambda panel: list(KINDS).index(panel.kind))
    columns = 2 if len(chosen) == 4 else max(1, min(len(chosen), 3))
    rows = max(1, math.ceil(len(chosen) / columns))
    lines = wrap(printable(lookup.results.conclusion), 52 * columns)
    top = 0.65 + 0.22 * len(lines)
    across, down = map(max, zip((5.2, 0.1), *map(size, chosen), strict=True))
    height = top + rows * down
    with _house_style("overview"):
        figure = Figure((across * columns, height))
        figure.set_layout_engine(
            "constrained", rect=(0, 0, 1, 1 - top / height), w_pad=0.12, h_pad=0.12
        )
        left = 0.2 / (across * columns)
        title = clip(heading(lookup.results), 38 * columns)
        figure.text(left, 1 - 0.15 / height, title, va="top", size=14, weight="bold")
        figure.text(left, 1 - 0.5 / height, "\n".join(lines), va="top", size=11.5, linespacing=1.3)
        literal(figure)
        grid = figure.add_gridspec(rows, columns)
        for place, panel in enumerate(chosen):
            panel.draw(figure.add_subplot(grid[divmod(place, columns)]))
        return _written(figure, ending)
