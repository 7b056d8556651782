"""Confusion matrices, answers that are no class, and the metrics of each class."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain

from fourfold.columns.coded import Label
from fourfold.render.content.blocks import (
    MATRIX,
    Entry,
    Grid,
    Limits,
    Row,
    entries,
    estimate,
    name,
    share_of,
)
from fourfold.render.content.metric_tables import ABREAST
from fourfold.render.lookup import OUTCOMES, Lookup
from fourfold.wording import count, measured, percent, shortened, shown, title


def _shaded(counts: Iterable[float], shares: Iterable[float]) -> list[Entry]:
    return [Entry(count(size), shade=share) for size, share in zip(counts, shares, strict=True)]


def _binary(lookup: Lookup, model: str) -> Grid:
    matrix = lookup.matrix(model, lookup.results.labels)
    names = shortened([name(label).text for label in matrix.columns], 50)
    rows = []
    for label, counts, shares, outcomes in zip(
        names, matrix.counts, matrix.shares, OUTCOMES, strict=False
    ):
        cells = zip(counts, shares, [*outcomes, "neither class"], strict=False)
        rows.append(
            [
                Entry(f"Actual {label}"),
                *(Entry(count(size), outcome, shade=share) for size, share, outcome in cells),
            ]
        )
    heading = f"{lookup.of('Confusion matrix', model)} ({lookup.decision(model)})"
    return Grid(heading, entries("", *(f"Predicted {label}" for label in names)), rows, "")


def _square(lookup: Lookup, model: str) -> Grid:
    matrix = lookup.matrix(model, lookup.results.labels)
    rows = [
        [name(label), *_shaded(counts, shares)]
        for label, counts, shares in zip(matrix.labels, matrix.counts, matrix.shares, strict=True)
    ]
    header = [Entry("Actual \\ Predicted"), *map(name, matrix.columns)]
    return Grid(lookup.of("Confusion matrix", model), header, rows, "", kind="matrix")


def _commonest(lookup: Lookup, model: str, most: int) -> Grid:
    wrong = lookup.confusions(model)
    rows = []
    for cell in wrong[:most]:
        share = cell.count / (lookup.class_sizes[model][cell.truth] or 1)
        rows.append(
            [name(cell.truth), name(cell.pred), *entries(count(cell.count), percent(share))]
        )
    header = entries("Actual", "Predicted", lookup.size_title, "Of actual")
    heading, absent = lookup.of("Commonest confusions", model), len(wrong) - len(rows)
    return Grid(heading, header, rows, "confusion", keys=2, absent=absent, kind="list")


def _per_label(lookup: Lookup, model: str, most: int) -> Grid:
    labels = lookup.weakest_classes(model)[:most]
    rows = [
        [name(label), *_shaded(chain(*matrix.counts), chain(*matrix.shares))]
        for label, matrix in zip(labels, lookup.label_matrices(model, labels), strict=True)
    ]
    header = entries("Label", *(outcome.capitalize() for row in OUTCOMES for outcome in row))
    heading = lookup.of("Outcomes, weakest label first", model)
    absent = len(lookup.results.labels) - len(rows)
    return Grid(heading, header, rows, "outcome", absent=absent, kind="list")


def _strays(lookup: Lookup, models: list[str], limits: Limits) -> Grid:
    """Every answer that is no class, with how often each model gave it."""
    classes = set(lookup.results.labels)
    given: dict[Label, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for model in models:
        for cell in lookup.cells[model]:
            if cell.pred not in classes:
                given[cell.pred][model] += cell.count
    models = [model for model in models if any(model in counts for counts in given.values())]
    answers = sorted(given, key=lambda answer: -sum(given[answer].values()))[: limits.strays]
    rows = [[name(a), *(Entry(count(given[a][model])) for model in models)] for a in answers]
    header = [
        Entry(lookup.short(model, 24) if lookup.several else lookup.size_title) for model in models
    ]
    return Grid(
        "Answers that are no class",
        [Entry("Answer"), *header],
        rows,
        "answer",
        absent=len(given) - len(rows),
        kind="list",
    )


def confusion_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    models = lookup.leading(limits.models, lookup.cells)
    featured = lookup.featured(models)
    most = share_of(limits.confusions, len(models))

    def table(model: str) -> Grid:
        if lookup.binary:
            return _binary(lookup, model)
        if lookup.per_label:
            return _per_label(lookup, model, most)
        if len(lookup.results.labels) <= MATRIX:
            return _square(lookup, model)
        return _commonest(lookup, model, most)

    tables = [table(model).folded(model not in featured) for model in models]
    return tables if lookup.per_label else [*tables, _strays(lookup, models, limits)]


def _mixups(lookup: Lookup, model: str, most: int) -> dict[Label, str]:
    """What each class is most often taken for."""
    if lookup.per_label:
        labels = lookup.results.labels
        counts = (matrix.counts for matrix in lookup.label_matrices(model, labels))
        return {
            label: f"{count(missed)} missed, {count(extra)} wrongly given"
            for label, ((_, extra), (missed, _)) in zip(labels, counts, strict=True)
        }
    mixups: dict[Label, list[str]] = defaultdict(list)
    seen: Counter[Label] = Counter()
    for cell in lookup.confusions(model):
        seen[cell.truth] += 1
        if seen[cell.truth] <= most:
            mixups[cell.truth].append(f"{shown(cell.pred)} ({count(cell.count)})")
    return {label: ", ".join(texts) for label, texts in mixups.items()}


def _classes(lookup: Lookup, models: list[str], most: int, limits: Limits) -> Grid:
    """A row for each class, in which the models stand side by side."""
    results = lookup.results
    chief = lookup.class_metric
    labels, heading = results.labels, "Each class"
    if len(labels) > (max if results.ordered else min)(most, MATRIX):
        labels = lookup.weakest_classes(*models)[:most]
        heading = f"Classes, lowest {title(lookup.about[chief])} first"
    metrics, sized = lookup.class_metrics, models[:1] if results.paired else models
    alone = len(models) == 1
    spread = alone or (len(models) <= ABREAST and bool(limits.mixups))
    wanted = limits.mixups and not lookup.binary
    mixups = {model: _mixups(lookup, model, limits.mixups) if wanted else {} for model in models}
    taken_for = "Mistakes" if lookup.per_label else "Taken for"

    def cells(model: str, label: Label) -> list[Entry]:
        found, mixup = lookup.measures(model, label), mixups[model].get(label, "")
        if spread:
            every = alone and not limits.narrow and len(labels) <= 1000
            own = [estimate(lookup, found.get(m), every or m == chief) for m in metrics]
            return [*own, Entry(mixup)] if wanted else own
        entry = estimate(lookup, found.get(chief), len(models) <= ABREAST or not limits.narrow)
        if not limits.mixups:
            return [entry]
        rest = ((lookup.about[m], found[m].value) for m in metrics if m != chief and m in found)
        lines = [", ".join(f"{title(about)} {measured(about, value)}" for about, value in rest)]
        if mixup:
            lines.append(mixup if lookup.per_label else f"taken for {mixup}")
        return [entry._replace(aside="\n".join(lines))]

    header = entries("Label" if lookup.per_label else "Class", lookup.size_title)
    words = []
    for model in models:
        if not spread:
            header.append(Entry(lookup.short(model, 24), "" if limits.mixups else lookup.interval))
            continue
        whose = "" if alone else lookup.short(model, 20) + "\n"
        header += [Entry(whose + lookup.about[m].title, lookup.interval) for m in metrics]
        if wanted:
            words.append(len(header))
            header.append(Entry(whose + taken_for))
    rows: list[Row] = [
        [name(label), Entry(" / ".join(count(lookup.class_sizes[m][label]) for m in sized))]
        + [cell for model in models for cell in cells(model, label)]
        for label in labels
    ]
    if alone:
        heading = lookup.of(heading, models[0])
    elif not spread:
        heading += f": the {title(lookup.about[chief])} of each model"
    absent = len(results.labels) - len(rows)
    return Grid(heading, header, rows, "class", absent=absent, kind="list", words=words)


def class_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    judged = {row.model for row in lookup.results.metrics if row.label is not None}
    models = lookup.leading(limits.models, judged)
    if not models or lookup.results.entities:
        return []
    if limits.whole:
        return [_classes(lookup, [model], limits.classes, limits) for model in models]
    return [_classes(lookup, models, limits.classes, limits)]
