"""The worst rows, for those who asked to see them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from fourfold.render.content.blocks import Entry, Grid, Limits, name
from fourfold.render.lookup import Lookup
from fourfold.stats.results import Mistake
from fourfold.wording import number, several


def _answer(value: object) -> Entry:
    """A class, a quantity, or a row's labels."""
    if isinstance(value, tuple):
        return Entry(", ".join(name(label).text for label in value) or "(none)")
    return Entry(number(value, 6)) if isinstance(value, float) else name(value)


def _miss(row: Mistake) -> float | None:
    if isinstance(row.truth, float) and isinstance(row.pred, float) and row.time is not None:
        return row.pred - row.truth
    return None


def _table(lookup: Lookup, title: str, rows: Sequence[Mistake], most: int) -> Grid:
    # A line is where an editor shows the row, so it is of more use than a position.
    lined = all(row.line is not None for row in rows)
    first = lookup.short(next(iter(lookup.models)), 20)
    fields: list[tuple[str, list[object], Callable[[object], Entry]]] = [
        ("Series" if lookup.results.worst_series else "Id", [row.id for row in rows], name),
        ("Time", [row.time for row in rows], name),
        ("Where" if lined else "Row", [row.line if lined else row.row for row in rows], name),
        ("Truth", [row.truth for row in rows], _answer),
        ("Prediction", [row.pred for row in rows], _answer),
        ("Miss", list(map(_miss, rows)), _answer),
        (f"{first} gave", [row.before for row in rows], _answer),
    ]
    columns = [
        [Entry(head), *map(write, values[:most])]
        for head, values, write in fields
        if any(value is not None for value in values)
    ]
    # Classes are names, which may be shortened; quantities are not.
    keys = len(columns) if lookup.results.labels else 1
    if any(row.score is not None for row in rows):
        results = lookup.results
        mark = "Grade" if results.unit == "row" else results.about[results.headline].title
        head = "Score" if any(row.truth is not None for row in rows) else mark
        columns.append([Entry(head), *(Entry(number(row.score, 6)) for row in rows[:most])])
    header, *body = zip(*columns, strict=True)
    return Grid(title, header, body, "row", keys, absent=len(rows) - len(body), kind="list")


def row_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    groups: dict[tuple[str, bool], list[Mistake]] = {}
    for row in lookup.results.mistakes:
        groups.setdefault((row.model, row.before is not None), []).append(row)
    first, units = lookup.short(next(iter(lookup.models))), several(lookup.results.unit)
    return [
        _table(
            lookup,
            f"{units.capitalize()} on which {lookup.short(model)} does worse than {first}"
            if broken
            else lookup.of(f"Worst {units}", model),
            rows,
            limits.rows,
        )
        for (model, broken), rows in groups.items()
    ]
