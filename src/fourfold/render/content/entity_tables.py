"""Each type of entity: its metrics, and how its errors divide."""

from __future__ import annotations

from fourfold.render.content.blocks import Entry, Grid, Limits, entries, estimate, name
from fourfold.render.lookup import Lookup
from fourfold.stats.results import EntityCounts
from fourfold.wording import count

_ERRORS = ("missed", "invented", "wrong_type", "wrong_boundary")


def _tables(lookup: Lookup, model: str, limits: Limits) -> list[Grid]:
    types = [row for row in lookup.results.entities if row.model == model]
    listed = sorted(types, key=lambda row: -row.actual)[: max(limits.classes, 20)]
    metrics, absent = lookup.class_metrics, len(types) - len(listed)

    def scores(row: EntityCounts) -> list[Entry]:
        measures = lookup.measures(model, row.label)
        cells = (
            estimate(lookup, measures[m], not limits.narrow or m == lookup.class_metric)
            for m in metrics
        )
        return [name(row.label), Entry(count(row.actual)), *cells]

    def errors(*rows: EntityCounts) -> list[Entry]:
        return entries(*(count(sum(getattr(row, kind) for row in rows)) for kind in _ERRORS))

    titles = (lookup.about[m].title.removeprefix("Entity ").capitalize() for m in metrics)
    header = [*entries("Type", "Entities"), *(Entry(text, lookup.interval) for text in titles)]
    kinds = entries("Type", *(kind.replace("_", " ").capitalize() for kind in _ERRORS))
    divided = [[Entry("All types"), *errors(*types)]]
    divided += [[name(row.label), *errors(row)] for row in listed if types[1:]]
    each, wrong = lookup.of("Each type", model), lookup.of("How the errors divide", model)
    return [
        Grid(each, header, list(map(scores, listed)), "type", absent=absent, kind="list"),
        Grid(wrong, kinds, divided, "type", absent=absent),
    ]


def entity_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    models = lookup.leading(limits.models, {row.model for row in lookup.results.entities})
    return [
        table.folded(model not in lookup.featured(models))
        for model in models
        for table in _tables(lookup, model, limits)
    ]
