"""How the models differ, and how their rows do where they have different ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from fourfold.formulas.declaration import Description
from fourfold.render.content.blocks import Entry, Grid, Limits, Row, Tone, entries, name, span
from fourfold.render.lookup import Lookup
from fourfold.stats.results import Aspect, Difference, Shift
from fourfold.wording import measured, number, percent, title

_brief = partial(number, digits=3)
_TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "unclear": "", "different": ""}
_ASPECTS: dict[Aspect, tuple[str, Callable[[float], str]]] = {
    "share": ("Share of class", percent),
    "score": ("Mean score", _brief),
    "score spread": ("Spread of scores", _brief),
    "top score": ("Mean top score", _brief),
    "top score spread": ("Spread of top scores", _brief),
    "truth": ("Mean truth", _brief),
    "truth spread": ("Spread of the truth", _brief),
    "prediction": ("Mean prediction", _brief),
}


def _shifts(lookup: Lookup, limits: Limits) -> Grid:
    """How the rows of later runs differ from the first one's, the surest shift first."""
    shifts = sorted(lookup.results.shifts, key=lambda shift: (not shift.clear, shift.p_value))
    many, first = len(lookup.models) > 2, lookup.short(next(iter(lookup.models)), 24)

    def row(shift: Shift) -> Row:
        what, write = _ASPECTS[shift.what]
        what += "" if shift.label is None else f" {name(shift.label).text}"
        cells = entries(what, write(shift.before), write(shift.after), _p_value(shift.p_value))
        verdict = Entry("shifted", tone="key") if shift.clear else Entry("unclear")
        return [*[Entry(lookup.short(shift.model))] * many, *cells, verdict]

    later = "This run" if many else lookup.short(list(lookup.models)[-1], 24)
    header = entries(*["Run"] * many, "Of the rows", first, later, "p-value", "Verdict")
    rows = list(map(row, shifts[: limits.differences]))
    clear, absent = sum(shift.clear for shift in shifts), len(shifts) - len(rows)
    heading = "How the rows differ"
    return Grid(heading, header, rows[:clear], "shift", 1 + many, rows[clear:], absent, kind="list")


def _p_value(p_value: float | None) -> str:
    return "" if p_value is None else "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _signed(metric: Description, unit: str, value: float | None) -> str:
    return ("+" if value and value > 0 else "") + measured(metric, value).replace("%", unit)


def change(lookup: Lookup, gap: Difference | None) -> Entry:
    """A difference with its interval."""
    if gap is None:
        return Entry("")
    metric = lookup.about[gap.metric]
    interval = span(partial(_signed, metric, ""), gap.low, gap.high)
    return Entry(_signed(metric, " pt", gap.value), interval)


def _grid(lookup: Lookup, heading: str, gaps: Sequence[Difference], limits: Limits) -> Grid:
    """Without the columns that would say the same on every row."""
    many = len(lookup.models) > 2
    metrics = [lookup.about[gap.metric].title for gap in gaps]
    keys = [entries("Model", *(lookup.short(gap.model) for gap in gaps))] * many
    keys += [entries("Metric", *metrics)] * (not many or len(set(metrics)) > 1)
    figures = [
        [Entry("Difference", lookup.interval), *(change(lookup, gap) for gap in gaps)],
        entries("p-value", *(_p_value(gap.p_value) for gap in gaps)),
        [Entry("Verdict"), *(Entry(gap.verdict, tone=_TONES[gap.verdict]) for gap in gaps)],
    ]
    if limits.narrow and len(keys) > 1:
        del figures[1]
    header, *rows = zip(*keys, *figures, strict=True)
    heading += f" on {title(lookup.about[gaps[0].metric])}" * (many and len(keys) == 1)
    return Grid(heading, header, rows, "difference", len(keys), kind="list")


def _against_best(lookup: Lookup, limits: Limits) -> Grid:
    gaps = lookup.results.against_best
    heading = f"Each model against the best, {lookup.short(gaps[0].against)},"
    return _grid(lookup, heading, gaps[: limits.differences], limits)._replace(
        absent=max(len(gaps) - limits.differences, 0),
        notes=[f"These intervals and verdicts allow for making {len(gaps):,} comparisons."],
    )


def _against_first(lookup: Lookup, limits: Limits, ranked: bool) -> Grid:
    """The decisive metrics, unless the models are `ranked`, and the differences that they hide."""
    differences, headline = lookup.results.differences, lookup.results.headline
    order, pair = list(lookup.about), len(lookup.models) == 2
    verdicts = {row.model: row.verdict for row in differences if row.metric == headline}

    def tells(row: Difference) -> bool:
        if row.metric in lookup.decisive:
            return not (ranked and row.metric == lookup.results.deciding)
        # Of a pair, readers look for the key metrics even where they only echo the headline one.
        news = row.verdict != verdicts.get(row.model) or (pair and row.metric in lookup.key_metrics)
        return news and row.verdict != "unclear"

    def place(row: Difference) -> tuple[bool, bool, bool, int]:
        unclear = row.verdict == "unclear" and not tells(row)
        return not tells(row), row.metric not in lookup.decisive, unclear, order.index(row.metric)

    kept = sorted(differences, key=place)[: limits.differences]
    who = lookup.short(kept[0].model) if pair else "Each model"
    heading = f"{who} against {lookup.short(kept[0].against)}"
    table = _grid(
        lookup, heading + ", on different rows" * (not lookup.results.paired), kept, limits
    )
    cut, absent = sum(map(tells, kept)), len(differences) - len(kept)
    return table._replace(rows=table.rows[:cut], more=table.rows[cut:], absent=absent)


def comparison_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    ranked = len(lookup.results.against_best) > 1
    tables = [_against_best(lookup, limits)] if ranked else []
    tables += [_against_first(lookup, limits, ranked)] if lookup.results.differences else []
    return [*tables, _shifts(lookup, limits)]
