"""Confusion matrices and the metrics of each class."""

from __future__ import annotations

from fourfold.render.content.blocks import Entry, Grid, Limits, entries, estimate, share_of
from fourfold.render.lookup import OUTCOMES, Lookup
from fourfold.text.formats import count, percent, shown


def _size_title(lookup: Lookup) -> str:
    return "Weight" if lookup.results.weighted else "Rows"


def _binary(lookup: Lookup, model: str) -> Grid:
    matrix = lookup.matrix(model, lookup.results.labels)
    header = entries("", *(f"Predicted {shown(label)}" for label in matrix.columns))
    rows = []
    for label, counts, shares, outcomes in zip(
        matrix.labels, matrix.counts, matrix.shares, OUTCOMES, strict=False
    ):
        cells = zip(counts, shares, [*outcomes, "neither class"], strict=False)
        rows.append(
            [
                Entry(f"Actual {shown(label)}"),
                *(Entry(count(size), outcome, shade=share) for size, share, outcome in cells),
            ]
        )
    return Grid(f"{lookup.of('Confusion matrix', model)} ({lookup.decision(model)})", header, rows)


def _square(lookup: Lookup, model: str) -> Grid:
    matrix = lookup.matrix(model, lookup.results.labels)
    rows = [
        [
            Entry(shown(label)),
            *(Entry(count(size), shade=share) for size, share in zip(counts, shares, strict=True)),
        ]
        for label, counts, shares in zip(matrix.labels, matrix.counts, matrix.shares, strict=True)
    ]
    header = entries("Actual \\ Predicted", *map(shown, matrix.columns))
    return Grid(lookup.of("Confusion matrix", model), header, rows, kind="matrix")


def _commonest(lookup: Lookup, model: str, most: int, limits: Limits) -> Grid:
    wrong = lookup.confusions(model)
    rows = []
    for cell in wrong[:most]:
        share = cell.count / (lookup.class_sizes[cell.truth] or 1)
        rows.append(entries(shown(cell.truth), shown(cell.pred), count(cell.count), percent(share)))
    header = entries("Actual", "Predicted", _size_title(lookup), "Of actual")
    notes = limits.cut(len(rows), len(wrong), "confusions")
    return Grid(lookup.of("Commonest confusions", model), header, rows, 2, notes)


def _per_label(lookup: Lookup, model: str, most: int, limits: Limits) -> Grid:
    labels = lookup.weakest_classes(model)[:most]
    rows = [
        entries(shown(label), *(count(size) for row in matrix.counts for size in row))
        for label, matrix in zip(labels, lookup.label_matrices(model, labels), strict=True)
    ]
    header = entries("Label", *(outcome.capitalize() for row in OUTCOMES for outcome in row))
    notes = limits.cut(len(rows), len(lookup.results.labels), "labels")
    return Grid(lookup.of("Outcomes, weakest label first", model), header, rows, 1, notes)


def confusion_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    results = lookup.results
    models = lookup.leading(limits.models, lookup.cells)
    most = share_of(limits.confusions, len(models))
    if lookup.binary:
        return [_binary(lookup, model) for model in models]
    if lookup.per_label:
        return [_per_label(lookup, model, most, limits) for model in models]
    if len(results.labels) <= limits.matrix:
        return [_square(lookup, model) for model in models]
    return [_commonest(lookup, model, most, limits) for model in models]


def _classes(lookup: Lookup, model: str, most: int, limits: Limits) -> Grid:
    labels, title = lookup.results.labels, "Each class"
    if len(labels) > limits.matrix:
        labels, title = lookup.weakest_classes(model)[:most], "Classes, lowest F1 first"
    metrics = list(lookup.measures(model, labels[0]))
    with_interval = metrics[-1:] if limits.terse else metrics
    header = entries("Class", _size_title(lookup)) + [
        Entry(lookup.about[metric].title, lookup.interval) for metric in metrics
    ]
    rows = [
        entries(shown(label), count(lookup.class_sizes[label]))
        + [
            estimate(lookup, lookup.measures(model, label).get(m), m in with_interval)
            for m in metrics
        ]
        for label in labels
    ]
    notes = limits.cut(len(rows), len(lookup.results.labels), "classes")
    return Grid(lookup.of(title, model), header, rows, 1, notes)


def _side_by_side(lookup: Lookup, models: list[str], limits: Limits) -> Grid:
    labels, title = lookup.results.labels, "F1 of each class"
    if len(labels) > limits.matrix:
        labels = lookup.weakest_classes(*models)[: limits.classes]
        title = "F1 of the weakest classes"
    header = entries("Class", _size_title(lookup))
    header += [Entry(shown(model), lookup.interval) for model in models]
    rows = [
        entries(shown(label), count(lookup.class_sizes[label]))
        + [
            estimate(lookup, lookup.measures(m, label).get("f1"), limits.intervals(models))
            for m in models
        ]
        for label in labels
    ]
    notes = limits.cut(len(rows), len(lookup.results.labels), "classes")
    return Grid(title, header, rows, 1, notes)


def class_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    if limits.terse and lookup.several and lookup.binary:
        return []  # two classes add little to the matrices
    models = lookup.leading(limits.models, lookup.cells)
    if limits.terse and len(models) > 1:
        return [_side_by_side(lookup, models, limits)]
    most = share_of(limits.classes, len(models))
    return [_classes(lookup, model, most, limits) for model in models]
