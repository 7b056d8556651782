"""Confusion matrices, answers that are no class, and the metrics of each class."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain, product

from fourfold.columns.coded import Label
from fourfold.render.content.blocks import (
    COMMONEST,
    MATRIX,
    Entry,
    Grid,
    Limits,
    entries,
    estimate,
    name,
    share_of,
)
from fourfold.render.content.metric_tables import ABREAST
from fourfold.render.lookup import OUTCOMES, Lookup
from fourfold.wording import count, percent, several, shortened, shown, title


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
    """Past the commonest, the classes take turns, so that a search finds those of each."""
    wrong, rows, seen = lookup.confusions(model), [], Counter[Label]()
    turns = []
    for at, cell in enumerate(wrong):
        seen[cell.truth] += 1
        turns.append((seen[cell.truth] * (at >= COMMONEST), at))
    for cell in (wrong[at] for at in sorted(at for _, at in sorted(turns)[:most])):
        share = cell.count / (lookup.class_sizes[model][cell.truth] or 1)
        rows.append(
            [name(cell.truth), name(cell.pred), *entries(count(cell.count), percent(share))]
        )
    header = entries("Actual", "Predicted", lookup.size_title, "Of actual")
    heading, absent = lookup.of("Commonest confusions", model), len(wrong) - len(rows)
    return Grid(heading, header, rows, "confusion", 2, (), absent, kind="list", listed=COMMONEST)


def _per_label(lookup: Lookup, model: str, most: int) -> Grid:
    labels = lookup.weakest_classes(model)[:most]
    rows = [
        [name(label), *_shaded(chain(*matrix.counts), chain(*matrix.shares))]
        for label, matrix in zip(labels, lookup.label_matrices(model, labels), strict=True)
    ]
    header = entries("Label", *(outcome.capitalize() for row in OUTCOMES for outcome in row))
    heading = lookup.of("Outcomes", model)
    absent, order = len(lookup.results.labels) - len(rows), "weakest label first"
    return Grid(heading, header, rows, "outcome", absent=absent, kind="list", order=order)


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


def _entity_errors(lookup: Lookup, model: str, most: int) -> Grid:
    kinds = ("missed", "invented", "wrong_type", "wrong_boundary")
    types = sorted(
        (r for r in lookup.results.entities if r.model == model), key=lambda r: -r.actual
    )
    sums = (count(sum(getattr(row, kind) for row in types)) for kind in kinds)
    rows = [[name(r.label), *(Entry(count(getattr(r, k))) for k in kinds)] for r in types[:most]]
    header = entries("Type", *(kind.replace("_", " ").capitalize() for kind in kinds))
    heading, absent = lookup.of("How the errors divide", model), len(types) - len(rows)
    rows.append([Entry("All types", tone="key"), *entries(*sums)])
    return Grid(heading, header, rows, "type", absent=absent, kind="list")


def confusion_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    models = lookup.leading(limits.models, lookup.class_sizes)
    featured = lookup.featured(models)
    most = share_of(limits.confusions, len(models))

    def table(model: str) -> Grid:
        if lookup.results.entities:
            return _entity_errors(lookup, model, max(most, MATRIX))
        if lookup.binary:
            return _binary(lookup, model)
        if lookup.per_label:
            return _per_label(lookup, model, most)
        if len(lookup.results.labels) <= MATRIX:
            return _square(lookup, model)
        return _commonest(lookup, model, most)

    tables = [table(model).folded(model not in featured) for model in models]
    return (
        tables
        if lookup.per_label or not lookup.cells
        else [*tables, _strays(lookup, models, limits)]
    )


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


def _classes(lookup: Lookup, models: list[str], limits: Limits) -> Grid:
    """A row for each class, and a column for each model and as many metrics as there is room."""
    results, chief, alone = lookup.results, lookup.class_metric, len(models) == 1
    labels, metrics, order = results.labels, lookup.class_metrics, ""
    if len(labels) > (max if results.ordered or results.entities else min)(limits.classes, MATRIX):
        labels = lookup.weakest_classes(*models)[: limits.classes]
        order = f"lowest {title(lookup.about[chief])} first" if alone else "weakest first"
    noun = "type" if results.entities else "label" if lookup.per_label else "class"
    heading = several(noun).capitalize() if order else f"Each {noun}"
    if not alone:
        metrics = sorted(metrics, key=lambda metric: (metric != chief, "recall" not in metric))
        metrics = metrics[: 1 if not limits.mixups else 3 if len(models) <= ABREAST else 2]
        heading += f": the {title(lookup.about[chief])} of each model" * (len(metrics) == 1)
    every = alone and not limits.narrow and len(labels) <= 1000
    sized = models[:1] if results.paired else models
    sizes = (" / ".join(count(lookup.class_sizes[m][label]) for m in sized) for label in labels)
    columns = [
        [Entry(noun.capitalize()), *map(name, labels)],
        entries("Entities" if results.entities else lookup.size_title, *sizes),
    ]
    for metric, model in product(metrics, models):
        lines = [lookup.about[metric].title] * (alone or len(metrics) > 1)
        lines += [lookup.short(model, 24)] * (not alone)
        interval = every or (metric == chief and len(models) <= ABREAST)
        measures = (lookup.measures(model, label).get(metric) for label in labels)
        cells = (estimate(lookup, measure, interval) for measure in measures)
        columns.append([Entry("\n".join(lines), lookup.interval), *cells])
    words = [len(columns)] * bool(limits.mixups and lookup.cells and not lookup.binary)
    if words:
        whose = {model: f"{lookup.short(model, 20)}: " * (not alone) for model in models}
        most = share_of(limits.mixups, len(models) - 1, least=1)
        mixups = {model: _mixups(lookup, model, most) for model in models}
        texts = ([whose[m] + mixups[m][x] for m in models if x in mixups[m]] for x in labels)
        head = "Mistakes" if lookup.per_label else "Taken for"
        columns.append(entries(head, *map("\n".join, texts)))
    header, *rows = zip(*columns, strict=True)
    heading = lookup.of(heading, models[0]) if alone else heading
    absent = len(results.labels) - len(rows)
    return Grid(heading, header, rows, noun, 1, (), absent, kind="list", words=words, order=order)


def class_tables(lookup: Lookup, limits: Limits) -> list[Grid]:
    judged = {row.model for row in lookup.results.measures if row.label is not None}
    models = lookup.abreast(limits.models, judged)
    groups = [[model] for model in models] if limits.whole else [models]
    return [_classes(lookup, group, limits) for group in groups if group]
