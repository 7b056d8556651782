"""The colours, titles, legends, scales and fonts that all plots share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter
from matplotlib.transforms import offset_copy

from fourfold.render.lookup import Lookup
from fourfold.wording import exact, width, wrap

Keys = list[tuple[Artist, str]]
"""The entries of a legend."""

# Okabe and Ito's colours, which colour-blind readers can tell apart, less the faint yellow.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
BLUE, RED = COLORS[:2]
GREY = "#6b7280"
WIDTH = 4.8
"""In inches. A phone shows this at about a pixel a point."""
DASHES = ("-", "--", ":")
MARKERS = "osD^vP"


def guide(**changes: Any) -> dict[str, Any]:
    """The look of a reference line."""
    return {"color": GREY, "linestyle": (0, (4, 3)), "linewidth": 1, "zorder": 1.5} | changes


class ModelRecord(Protocol):
    """A record of one model."""

    @property
    def model(self) -> str: ...


R = TypeVar("R", bound=ModelRecord)


class Scene(NamedTuple):
    """What a plot is asked to show."""

    lookup: Lookup
    models: Sequence[str]
    metric: str | None = None
    columns: tuple[str, ...] = ()
    """Of a trend: the columns that it runs along."""

    def color(self, model: str) -> str:
        """A model's colour, which stays the same from plot to plot."""
        order = self.lookup.leading(len(COLORS))
        order = order if set(order).issuperset(self.models) else list(self.models)
        return COLORS[order.index(model)]

    def select(self, records: Iterable[R]) -> list[R]:
        """The records of these models."""
        return [record for record in records if record.model in self.models]

    def named(self, model: str, detail: str = "") -> str:
        """A legend's text for a model."""
        name = self.lookup.short(model, 24)
        return f"{name} ({detail})" if detail else name


def frame(ax: Axes, title: str, detail: str, x: str, y: str, *, grid: str | None = "both") -> None:
    """Name a plot and its axes, and quieten what is not data."""
    ax.set_title("\n".join([*wrap(title, 42), *wrap(detail, 42)]), fontsize=10.5)
    ax.set_label(title)
    ax.set_xlabel(x, fontsize=10)
    ax.set_ylabel(y, fontsize=10)
    ax.tick_params(labelsize=9.5)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    ax.grid(False)
    if grid:
        ax.grid(True, axis="x" if grid == "x" else "both", color=GREY, alpha=0.18, linewidth=0.6)


def slant(ax: Axes) -> None:
    for label in ax.get_xticklabels():
        label.set(rotation=40, ha="right", rotation_mode="anchor")


def percentages(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_formatter(PercentFormatter(1))


def quantities(*axes: Axis) -> None:
    """Ticks as the tables write numbers, without an offset to add."""
    for axis in axes:
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value + 0:,.12g}"))
        axis.set_minor_formatter(NullFormatter())


def in_use(ax: Axes, scene: Scene) -> Keys:
    """Mark the advised thresholds, or else those at which the models' predictions were made."""
    advised = {model: point.rounded for model, point in scene.lookup.results.advised.items()}
    used = {advised.get(m, scene.lookup.models[m].threshold): m for m in scene.models}
    label = "advised " * any(model in advised for model in scene.models) + "threshold"
    marks = [
        ax.axvline(
            at, color=scene.color(model) if len(used) > 1 else GREY, lw=3, alpha=0.35, zorder=1
        )
        for at, model in used.items()
        if at is not None
    ]
    return [
        (mark, label + "".join(f" {exact(at)}" for at in used if at and len(used) == 1))
        for mark in marks[:1]
    ]


def _columns(keys: Keys) -> int:
    """The most columns in which a legend stays as narrow as its plot."""
    widths = [7 + width(text) for _, text in keys]
    for columns in range(min(len(keys), 5), 1, -1):
        if sum(part.max() for part in np.array_split(widths, columns)) <= 54:
            return columns
    return 1


def legend(ax: Axes, keys: Keys) -> None:
    """A legend under the plot, where it hides nothing, if the figure will make room for it."""
    if not keys:
        return
    place: dict[str, Any] = {"loc": "best"}
    figure: Any = ax.figure
    if figure.figure.get_layout_engine():
        slanted = max(
            (width(t.get_text()) for t in ax.get_xticklabels() if t.get_rotation()), default=0
        )
        below = offset_copy(
            ax.transAxes, figure.figure, y=-max(34, 16 + 4 * slanted), units="points"
        )
        # Beside long names the plot is narrow, and a centred legend would leave the figure.
        named = any(width(t.get_text()) > 10 for t in ax.get_yticklabels())
        side, across = ("right", 1) if named else ("center", 0.5)
        place = {"loc": f"upper {side}", "bbox_to_anchor": (across, 0), "bbox_transform": below}
        place |= {
            "ncols": _columns(keys),
            "frameon": False,
            "borderaxespad": 0,
            "columnspacing": 1.2,
        }
    # The texts are set afterwards because Matplotlib drops any that start with an underscore.
    box = ax.legend([artist for artist, _ in keys], ["-"] * len(keys), fontsize=9.5, **place)
    for label, (_, text) in zip(box.get_texts(), keys, strict=True):
        label.set_text(text)


# Unicode reserves these, and XML refuses them.
_ILLEGAL = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}


def _has(path: str, character: str) -> bool:
    with suppress(OSError, RuntimeError):
        return bool(FT2Font(path).get_char_index(ord(character)))
    return False


@cache
def _family_with(character: str) -> str | None:
    """An installed font that can draw a character, sans-serif if there is a choice."""
    fonts = [
        font
        for font in font_manager.fontManager.ttflist
        # The last resort "has" every character, as a box.
        if font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
    ]
    fonts.sort(key=lambda font: ("Sans" not in font.name, "Mono" in font.name, font.name))
    return next((font.name for font in fonts if _has(font.fname, character)), None)


def _families(families: Iterable[str], text: str) -> list[str]:
    """The given font families, and as many more as the text needs."""
    chosen = list(families)
    for character in dict.fromkeys(c for c in text if not c.isascii()):
        fonts = (font_manager.FontProperties(family=[family]) for family in chosen)
        if not any(_has(font_manager.findfont(font), character) for font in fonts):
            chosen.extend(filter(None, [_family_with(character)]))
    return chosen


def literal(artist: Artist) -> None:
    """Stop dollar signs from being read as mathematics, in everything that an artist holds."""
    for text in artist.findobj(Text):
        text.set_parse_math(False)
        text.set_usetex(False)
        if not text.get_text().isascii():
            text.set_text(text.get_text().translate(_ILLEGAL))
            text.set_fontfamily(_families(text.get_fontfamily(), text.get_text()))
