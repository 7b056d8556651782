"""The report as one HTML file that needs nothing else."""

from __future__ import annotations

import html
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from fourfold.render.content.blocks import PAGE, Grid, Limits, Section, fitted, further, no_room
from fourfold.render.content.metric_tables import key_figures
from fourfold.render.content.sections import heading, sections, tidy
from fourfold.render.lookup import OUTCOMES, Lookup
from fourfold.render.slider import sliders
from fourfold.render.terminal import to_text
from fourfold.stats.results import Results
from fourfold.wording import printable, shown, some, without_flags

if TYPE_CHECKING:
    from jinja2 import Template

_SIZE = 999_000
_ONLY_PLOTS = (Section("misses", "The misses"), Section("scores", "The scores"))


class _Picture(NamedTuple):
    kind: str
    title: str
    svg: str
    points: float
    """The width below which its text is too small to read."""
    caption: str
    secondary: bool


def _contents(pictures: list[_Picture], tables: list[Grid]) -> str:
    """What a fold holds."""
    titles = [picture.title for picture in pictures] + [table.title for table in tables]
    if len(titles) <= 2:
        return "; ".join(titles)
    parts = {"plot": len(pictures), "table": len(tables)}
    return some([further(amount, noun) for noun, amount in parts.items() if amount])


def _beside(section: Section, pictures: list[_Picture]) -> Section:
    """A matrix is folded away where a picture of it is in view."""
    drawn = any(not picture.secondary for picture in pictures)
    tables = [
        t.folded(drawn and t.unfolded().rows[0][-1].shade is not None) for t in section.tables
    ]
    return section._replace(tables=tables)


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
    environment.filters.update(shown=shown, printable=printable, further=further, no_room=no_room)
    environment.filters.update(contents=_contents)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html")


def _pictures(lookup: Lookup) -> dict[str, list[_Picture]]:
    """The pictures of each section. The one that matters most is the opening's."""
    from fourfold.render.plots.figures import inline_svg, size
    from fourfold.render.plots.kinds import KINDS, chief, panels

    pictures: dict[str, list[_Picture]] = {}
    first = chief(lookup)
    for name, kind in KINDS.items():
        for index, panel in enumerate(panels(lookup, name)):
            if not (opening := panel == first) and not kind.section:
                continue
            title, svg = inline_svg(panel, f"{name}{index}")
            secondary = not opening and (kind.secondary or panel.secondary)
            picture = _Picture(name, title, svg, 72 * size(panel)[0], kind.caption, secondary)
            pictures.setdefault("opening" if opening else kind.section, []).append(picture)
    return pictures


def to_html(results: Results, *, framed: bool = False) -> str:
    """A whole page. Only its slider, and the searching and sorting of tables, need JavaScript."""
    results = replace(
        results,
        conclusion=without_flags(results.conclusion),
        setup=[without_flags(" ".join(results.setup))],
        findings=[f._replace(message=without_flags(f.message)) for f in results.findings],
        highlights=[f._replace(message=without_flags(f.message)) for f in results.highlights],
    )
    lookup = Lookup(results)
    drawn, explorers = _pictures(lookup), sliders(lookup)

    models = lookup.leading(PAGE.models)

    def write(limits: Limits) -> str:
        # If the page is too large, folded pictures go before any class or slice does.
        room = limits == PAGE
        pictures = {
            key: [p for p in group if room or not p.secondary] for key, group in drawn.items()
        }
        body = sections(lookup, limits)
        named = {section.name for section in body}
        body += [s for s in _ONLY_PLOTS if pictures.get(s.name) and s.name not in named]
        return _template().render(
            heading=heading(results),
            reasons=results.conclusion.removeprefix(results.answer),
            results=results,
            lookup=lookup,
            models=len(models),
            cut=[whole for model in models if (whole := shown(model, 500)) != lookup.short(model)],
            figures=tidy(key_figures(lookup, limits), limits),
            sections=[_beside(section, pictures.get(section.name, [])) for section in body],
            pictures=pictures,
            sliders=explorers,
            outcomes=OUTCOMES,
            framed=framed,
        )

    return fitted(write, PAGE, _SIZE)


def to_notebook(results: Results) -> str:
    """The page in a frame, which keeps its styles, ids and script apart from the notebook's.

    An untrusted notebook strips the frame, which uncovers the text after it.
    """
    return (
        "<style>iframe.fourfold-report + pre { display: none }</style>"
        '<iframe class="fourfold-report" title="fourfold report" sandbox="allow-scripts" '
        'style="width:100%;height:720px;border:1px solid #d1d5db;resize:vertical" '
        f'srcdoc="{html.escape(to_html(results, framed=True))}"></iframe>'
        f"<pre>{html.escape(to_text(results))}</pre>"
    )
