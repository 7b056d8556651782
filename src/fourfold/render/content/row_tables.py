"""The worst rows, for those who asked to see them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from fourfold.render.content.blocks import Entry, Grid, Limits, entries, name
from fourfold.render.lookup import Lookup
from fourfold.stats.results import Mistake
from fourfold.wording import at_threshold, count, number, plural, several, shown


def _answer(value: object) -> Entry:
    """A class, a quantity, or a row's labels."""
    if isinstance(value, tuple):
        return Entry(", ".join(name(label).text for label in value) or "(none)")
    return Entry(number(value, 6)) if isinstance(value, float) else name(value)


def _table(lookup: Lookup, heading: str, rows: Sequence[Mistake]) -> Grid:
    results, first = lookup.results, lookup.short(next(iter(lookup.models)), 20)
    grouped = results.unit != "row"
    identity = results.unit.capitalize() if grouped else "Series" if results.worst_series else "Id"
    # A line is where an editor shows the row, so it is of more use than a position.
    lines = [row.line for row in rows]
    numbered = not any(lines) and not (grouped and rows[0].id is not None)
    misses = [
        row.pred - row.truth
        if isinstance(row.truth, float) and isinstance(row.pred, float)
        else None
        for row in rows
    ]
    fields: list[tuple[str, Sequence[object], Callable[[object], Entry]]] = [
        (identity, [row.id for row in rows], name),
        ("Time", [row.time for row in rows], name),
        ("Where", lines, name),
        ("Position" if grouped else "Row", [row.row for row in rows] * numbered, name),
        ("Miss", [] if results.labels else misses, _answer),
        ("Not found" if results.entities else "Truth", [row.truth for row in rows], _answer),
        (
            "Given instead" if results.entities else "Prediction",
            [row.pred for row in rows],
            _answer,
        ),
        (f"{first} gave", [row.before for row in rows], _answer),
    ]
    columns = [
        [Entry(head), *map(write, values)]
        for head, values, write in fields
        if any(value is not None for value in values)
    ]
    # Classes are names, which may be shortened; quantities are not.
    keys = len(columns) if results.labels else 1
    if any(row.score is not None for row in rows):
        mark = lookup.about[results.headline].title if grouped else "Grade"
        head = "Score" if any(row.truth is not None for row in rows) else mark
        columns.append([Entry(head), *(Entry(number(row.score, 6)) for row in rows)])
    header, *body = zip(*columns, strict=True)
    return Grid(heading, header, body, "row", keys, kind="list", phrases=bool(results.entities))


def _heading(lookup: Lookup, model: str, against_first: bool, listed: int) -> str:
    """It says of how many rows the list is a part."""
    results, first = lookup.tallied, lookup.short(next(iter(lookup.models)))
    unit, whose = results.unit, lookup.short(model)
    every = f"{listed:,} of {results.rows_of(model):,}"
    right_or_wrong = not (lookup.per_label or results.ordered)
    if against_first and right_or_wrong and (flips := results.flips.get(model)):
        broke = f"{listed:,} of the {plural(flips.broken, unit)} that it broke"
        at = at_threshold(results.model(model).threshold)
        return f"{whose} against {first}: {broke}{at}; it fixed {flips.fixed:,}"
    if against_first:
        return f"{several(unit).capitalize()} on which {whose} loses most against {first} ({every})"
    if model in lookup.cells and not (lookup.per_label or results.weighted):
        every = f"{listed:,} of {count(sum(cell.count for cell in lookup.confusions(model)))} wrong"
    return f"{lookup.of(f'Worst {several(unit)}', model)} ({every})"


def _series(lookup: Lookup, limits: Limits) -> Grid:
    models = lookup.abreast(limits.models)
    worst = [s for m in models for s in lookup.results.worst_series if s.model == m]
    error = "MASE" if "mase" in lookup.about else "MAE"
    cells = [
        [Entry(lookup.short(one.model)), Entry(shown(one.name, 36)), Entry(number(one.error))]
        for one in worst
        if one.name is not None
    ]
    header, *rows = (
        row[not lookup.several :] for row in [entries("Model", "Series", error), *cells]
    )
    size, unit = lookup.results.sample
    heading = "Worst series" + f" (of {size:,})" * (unit == "series")
    return Grid(heading, header, rows, "series")


def row_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    groups: dict[tuple[str, bool], list[Mistake]] = {}
    for row in lookup.results.mistakes:
        groups.setdefault((row.model, row.before is not None), []).append(row)
    lists = {key: rows[: limits.rows] for key, rows in groups.items()}
    tables = (
        _table(lookup, _heading(lookup, *key, len(rows)), rows) for key, rows in lists.items()
    )
    return [_series(lookup, limits), *tables]
