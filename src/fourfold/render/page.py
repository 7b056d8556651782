"""The report as one HTML file that needs nothing else."""

from __future__ import annotations

import html
import re
from dataclasses import fields, replace
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from fourfold.inputs.request import Request
from fourfold.render.advised import as_advised
from fourfold.render.content.blocks import (
    MATRIX,
    PAGE,
    Grid,
    Limits,
    Section,
    fitted,
    further,
    no_room,
)
from fourfold.render.content.class_tables import confusion_tables
from fourfold.render.content.metric_tables import key_figures
from fourfold.render.content.sections import heading, sections, tidy
from fourfold.render.lookup import OUTCOMES, Lookup
from fourfold.render.slider import sliders
from fourfold.render.terminal import to_text
from fourfold.stats.results import Results
from fourfold.wording import printable, shown, some

if TYPE_CHECKING:
    from jinja2 import Template

_SIZE = 999_000
_NAMES = "|".join(field.name for field in fields(Request))
_OPTION = rf"(?<![^\s(])(?:--(?:{_NAMES.replace('_', '-')}|metric|quantile)\b|(?:{_NAMES})=)"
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


def _without_options(text: str) -> str:
    """For readers who run nothing: without the brackets and clauses that name an option."""
    sentences = re.split(r"(?<=\.) ", re.sub(rf" \([^()]*{_OPTION}[^()]*\)", "", text))
    for at, sentence in enumerate(sentences):
        if named := re.search(_OPTION, sentence):
            before = re.match(r"(.*)([;:]|, and) ", sentence[: named.start()])
            sentences[at] = f"{before[1]}." if before else ""
    return " ".join(filter(None, sentences))


def _for_readers(results: Results) -> Results:
    """Without options in its sentences, unless a user's name, as `weight=2`, would pass for one."""
    names: list[object] = [results.truth, *results.files, *chain(*results.models)]
    names += [name for cell in results.confusion for name in (cell.truth, cell.pred, cell.label)]
    names += [name for size in results.slices for name in chain(*size.slice)]
    if re.search(_OPTION, " ".join({name for name in names if isinstance(name, str)})):
        return results
    return replace(
        results,
        conclusion=_without_options(results.conclusion),
        setup=list(map(_without_options, results.setup)),
        findings=[f._replace(message=_without_options(f.message)) for f in results.findings],
        highlights=[f._replace(message=_without_options(f.message)) for f in results.highlights],
    )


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
            # A small matrix has a shaded table already.
            tabled = name == "confusion" and len(lookup.results.labels) <= MATRIX
            if not (opening := panel == first) and (tabled or not kind.section):
                continue
            title, svg = inline_svg(panel, f"{name}{index}")
            secondary = not opening and (kind.secondary or panel.secondary)
            picture = _Picture(name, title, svg, 72 * size(panel)[0], kind.caption, secondary)
            pictures.setdefault("opening" if opening else kind.section, []).append(picture)
    return pictures


def to_html(results: Results, *, framed: bool = False) -> str:
    """A whole page. Only its slider, and the searching and sorting of tables, need JavaScript."""
    lookup = as_advised(_for_readers(results))
    results = lookup.results
    drawn, explorers = _pictures(lookup), sliders(lookup)
    models = lookup.leading(PAGE.items)
    # Print shows once a matrix that is also the opening's picture.
    drawn_matrix = [p for p in drawn.get("opening", ()) if p.kind == "confusion"]
    tables = (
        confusion_tables(lookup, PAGE) if drawn_matrix and len(results.labels) <= MATRIX else ()
    )
    pictured = next((table.title for table in tables if table.rows), None)

    def write(limits: Limits) -> str:
        # If the page is too large, folded pictures go before any class or slice does.
        room = limits._replace(confusions=PAGE.confusions) == PAGE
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
            cut=[whole for model in models if (whole := shown(model, 500)) != lookup.short(model)],
            figures=tidy(key_figures(lookup, limits), limits),
            sections=body,
            pictures=pictures,
            pictured=pictured,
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
