"""The report as one HTML file that needs nothing else."""

from __future__ import annotations

import html
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from fourfold.render.content.blocks import PAGE, Section
from fourfold.render.content.sections import heading, sections
from fourfold.render.lookup import OUTCOMES, Lookup
from fourfold.render.slider import sliders
from fourfold.stats.results import Results
from fourfold.text.formats import printable, shown

if TYPE_CHECKING:
    from jinja2 import Template

# The page's sections in order, and the plots that each shows.
_PLOTS = {
    "checks": (),
    "findings": (),
    "metrics": (),
    "comparison": ("comparison",),
    "confusion": ("confusion",),
    "misses": ("predicted", "residuals"),
    "scores": ("roc", "precision_recall", "scores", "calibration"),
    "decisions": ("threshold", "cost"),
    "slices": ("slices",),
    "classes": (),
}
_ONLY_PLOTS = (Section("misses", "The misses"), Section("scores", "The scores"))


class _Picture(NamedTuple):
    kind: str
    svg: str
    caption: str


@cache
def _template() -> Template:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("fourfold.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(shown=shown, printable=printable)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html")


def _pictures(lookup: Lookup, section: str) -> list[_Picture]:
    from fourfold.render.plots.figures import inline_svg
    from fourfold.render.plots.kinds import KINDS, panels

    return [
        _Picture(kind, inline_svg(panel, f"{kind}{index}"), "" if index else KINDS[kind].caption)
        for kind in _PLOTS[section]
        for index, panel in enumerate(panels(lookup, kind))
    ]


def to_html(results: Results) -> str:
    """A whole page. Only its threshold slider needs JavaScript."""
    lookup = Lookup(results)
    found = {section.name: section for section in (*sections(lookup, PAGE), *_ONLY_PLOTS)}
    parts = [(found[key], _pictures(lookup, key)) for key in _PLOTS if key in found]
    return _template().render(
        heading=heading(results),
        results=results,
        lookup=lookup,
        parts=[(s, pictures) for s, pictures in parts if s.items or s.tables or pictures],
        sliders=sliders(lookup),
        outcomes=OUTCOMES,
    )


def to_notebook(results: Results) -> str:
    """The page in a frame, which keeps its styles, ids and script apart from the notebook's."""
    return (
        f'<iframe title="fourfold report" sandbox="allow-scripts" '
        f'style="width:100%;height:720px;border:1px solid #d1d5db;resize:vertical" '
        f'srcdoc="{html.escape(to_html(results))}"></iframe>'
    )
