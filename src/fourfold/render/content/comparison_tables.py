"""How the models differ, and how their rows do where they have different ones."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from fourfold.formulas.declaration import Description
from fourfold.render.content.blocks import Entry, Grid, Limits, Row, Tone, entries, name, span
from fourfold.render.lookup import Lookup
from fourfold.stats.results import Aspect, Difference, Shift
from fourfold.wording import measured, number, percent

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


def _difference(lookup: Lookup, row: Difference) -> Row:
    metric = lookup.about[row.metric]
    interval = span(partial(_signed, metric, ""), row.low, row.high)
    return [
        *([Entry(lookup.short(row.model))] if len(lookup.models) > 2 else []),
        Entry(metric.title),
        Entry(_signed(metric, " pt", row.value), interval),
        Entry(_p_value(row.p_value)),
        Entry(row.verdict, tone=_TONES[row.verdict]),
    ]


def _differences(lookup: Lookup, limits: Limits) -> list[Grid]:
    """A row per model on the headline metric, the clear differences that it hides, and the rest."""
    differences, headline = lookup.results.differences, lookup.results.headline
    if not differences:
        return []
    order = list(lookup.about)
    verdicts = {row.model: row.verdict for row in differences if row.metric == headline}
    pair = len(lookup.models) == 2

    def tells(row: Difference) -> bool:
        # Of a pair, readers look for the key metrics even where they only echo the headline one.
        news = row.verdict != verdicts.get(row.model) or (pair and row.metric in lookup.key_metrics)
        return row.metric in lookup.decisive or (row.verdict != "unclear" and news)

    def place(row: Difference) -> tuple[bool, bool, bool, int]:
        unclear = row.verdict == "unclear" and not tells(row)
        return row.metric not in lookup.decisive, not tells(row), unclear, order.index(row.metric)

    kept = sorted(differences, key=place)[: limits.differences]
    alpha = 1 - lookup.results.confidence
    doubt = any(
        row.verdict == "unclear" and row.p_value is not None and row.p_value < alpha
        for row in kept
        if tells(row) or not limits.narrow
    )
    apart = "" if lookup.results.paired else ", on different rows"
    who = lookup.short(differences[0].model) if pair else "Each model"
    header = [Entry("Metric"), Entry("Difference", lookup.interval), *entries("p-value", "Verdict")]
    return [
        Grid(
            f"{who} against {lookup.short(differences[0].against)}{apart}",
            header if pair else [Entry("Model"), *header],
            [_difference(lookup, row) for row in kept if tells(row)],
            "difference",
            keys=1 if pair else 2,
            more=[_difference(lookup, row) for row in kept if not tells(row)],
            absent=len(differences) - len(kept),
            notes=["A small p-value is no verdict unless the interval agrees with it."] * doubt,
            kind="list",
        )
    ]


def comparison_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    return [*_differences(lookup, limits), _shifts(lookup, limits)]
