"""Figures that are made to be written out, apart from pyplot and the caller's style."""

from __future__ import annotations

import html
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
from fourfold.render.plots.kinds import KINDS, Panel, chief, panels
from fourfold.render.plots.style import WIDTH, literal
from fourfold.wording import clip, printable, wrap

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
    custom = KINDS[panel.kind].size
    crowd = max(0, len(panel.scene.models) - 2)
    return custom(panel.scene) if custom else (WIDTH, 4.7 if panel.by_class else 4.1 + 0.25 * crowd)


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


def inline_svg(panel: Panel, salt: str) -> tuple[str, str]:
    """A panel's title, and an `<svg>` of it that shares no ids or styles with a page."""
    with _house_style(salt):
        figure = Figure(size(panel), layout="constrained")
        panel.draw(ax := figure.add_subplot())
        svg = _written(figure, "svg").decode()
    # These patterns cannot match users' text, in which "<" is escaped.
    svg = re.sub(r"<style[^<]*</style>", "", svg[svg.index("<svg") :])
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)
    # A tenth of a point is precise enough, and halves the size of a curve.
    svg = re.sub(r'<path d="[^"]*', lambda path: re.sub(r"(\.\d)\d+| (?=\n)", r"\1", path[0]), svg)
    name = html.escape(ax.get_title().replace("\n", " "))
    svg = re.sub(r"\n\s*", " ", svg).replace("<svg", f'<svg role="img" aria-label="{name}"', 1)
    return str(ax.get_label()), svg


def overview(lookup: Lookup, ending: str) -> bytes:
    """The conclusion above the most telling plots, as a PNG or SVG file."""
    groups = [panels(lookup, name) for name, kind in KINDS.items() if kind.section]
    # Spare places go to the further panels of a kind.
    wanted = [chief(lookup), *(g[0] for g in groups if g), *(p for g in groups for p in g[1:])]
    chosen = [panel for at, panel in enumerate(wanted) if panel and panel not in wanted[:at]]
    chosen = chosen[:_OVERVIEW_PANELS]
    columns = 2 if len(chosen) == 4 else max(1, min(len(chosen), 3))
    rows = max(1, math.ceil(len(chosen) / columns))
    lines = wrap(printable(lookup.results.conclusion), 49 * columns)
    top = 0.65 + 0.22 * len(lines)
    across, down = map(max, zip((WIDTH, 0.1), *map(size, chosen), strict=True))
    height = top + rows * down
    with _house_style("overview"):
        figure = Figure((across * columns, height))
        figure.set_layout_engine(
            "constrained", rect=(0, 0, 1, 1 - top / height), w_pad=0.12, h_pad=0.12
        )
        left = 0.2 / (across * columns)
        title = clip(heading(lookup.results), 35 * columns)
        figure.text(left, 1 - 0.15 / height, title, va="top", size=14, weight="bold")
        figure.text(left, 1 - 0.5 / height, "\n".join(lines), va="top", size=11.5, linespacing=1.3)
        literal(figure)
        grid = figure.add_gridspec(rows, columns)
        for place, panel in enumerate(chosen):
            panel.draw(figure.add_subplot(grid[divmod(place, columns)]))
        return _written(figure, ending)
