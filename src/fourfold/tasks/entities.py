"""Spans of tagged tokens. A sentence is the unit, and an entity counts at its first token."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fourfold.columns.classes import coded, spelling
from fourfold.columns.coded import Coded, Label, join
from fourfold.columns.containers import Column
from fourfold.columns.entity_tags import OUTSIDE, entity_type, is_tag, spans
from fourfold.columns.label_codes import positions
from fourfold.columns.row_checks import refuse_gaps, refuse_labels
from fourfold.errors import InputError, listed, option
from fourfold.formulas.declaration import Metric, Need
from fourfold.formulas.entity_metrics import (
    entity_f1,
    entity_precision,
    entity_recall,
    token_accuracy,
)
from fourfold.formulas.terms import tally_values
from fourfold.kernels.arrays import Array
from fourfold.kernels.score_rows import best_columns
from fourfold.kernels.segments import dense_index, offsets_of, slice_codes
from fourfold.rows.batch import GROUP, TRUTH, Given, Offered, Origin, Outputs, Role
from fourfold.rows.checked import Checked
from fourfold.rows.groups import Grouping, check_groups, grouped
from fourfold.rows.mistakes import RowErrors, worst_rows
from fourfold.rows.scores import checked_scores
from fourfold.slices.faults import SliceTests
from fourfold.slices.partition import Partition
from fourfold.slices.row_kinds import RowKinds
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.intervals import NAN
from fourfold.stats.mean_estimator import MeanEstimator
from fourfold.stats.results import EntityCounts, Measure, Results
from fourfold.stats.setting import Setting
from fourfold.tallies.cells import Cells
from fourfold.tallies.extras import Extras, Segmented
from fourfold.tallies.setup import Layout, ModelColumns, Options
from fourfold.tallies.state import State
from fourfold.tallies.worst_rows import WorstRows
from fourfold.tasks.grouped import GroupedTask
from fourfold.verdicts.findings import few_clusters, few_rows
from fourfold.wording import count, percent

RUNNING_TEXT = Given("stretch of text", guessed=True)
"""In place of the sentence ids of tokens that have none."""
STRETCH = 25  # tokens of running text, which count as a sentence

_COUNTS = EntityCounts._fields[2:]
_BITS = {name: np.uint8(1 << at) for at, name in enumerate((*_COUNTS, "right tokens"))}
"""What a token's marks say of the entities that start at it, and of its own tag."""
_BY_TYPE = (entity_precision, entity_recall, entity_f1)


def _tags(batch: Offered, role: Role) -> Coded:
    """A column as tags. Numbers and the columns of scores stand for those in `labels`."""
    column, given, names = batch.columns[role], batch.given[role], batch.options.labels or ()
    if role.part == "score":
        scores, headings = checked_scores(column, given)[0], given.headings or ()
        names = headings if headings and all(map(is_tag, headings)) else names
        if scores.shape[1:] != (len(names),):
            raise InputError(
                f"{given.name} needs a column for each tag, and {option('labels')} their names in "
                f"that order, but it has shape {scores.shape} for {len(names)} names."
            )
        column = Coded(best_columns(scores), names)
    tags = coded(column)
    if role != TRUTH and batch.options.missing == "wrong":
        tags = tags.renamed(OUTSIDE if tag is None else tag for tag in tags.labels)
    refuse_gaps(tags, given.name)
    numbered = {str(number): name for number, name in enumerate(names)}
    tags = tags.renamed(numbered.get(spelling(tag), tag) for tag in tags.labels)
    remedy = (
        f"Tags are like B-PER, I-PER and O, and {option('labels')} names numbered ones. Leave "
        f"tokens out by their truth with {option('ignore')}, or to score each token as a class, "
        f"pass {option('task', 'multiclass')}."
    )
    refuse_labels(tags, lambda x: not is_tag(x), given.name, "a label that is no tag", remedy)
    if names and (unlisted := set(tags.used()).difference(names)):
        raise InputError(f"{option('labels')} lacks {listed(unlisted)}. List every tag, or none.")
    return tags


def _types(*columns: Coded) -> Coded:
    """The entity type of each tag of some columns, end to end."""
    tags = join(columns)
    return tags.renamed(map(entity_type, tags.labels))


def _marks(truth: Coded, pred: Coded, first_tokens: Array) -> Array:
    """For each token its `_BITS`. A true entity is missed only if no predicted one overlaps it."""
    (starts, ends, inside), (claims, claim_ends, claimed) = (
        spans(tags, first_tokens) for tags in (truth, pred)
    )
    marks = (positions(pred, truth.labels) == truth.codes) * _BITS["right tokens"]
    claimed_end = np.full(len(marks), -1, np.int32 if len(marks) < 2**31 else np.int64)
    claimed_end[claims] = claim_ends
    found, real = (np.logical_or.reduceat(inside & claimed, at) for at in (starts, claims))
    same_span = claimed_end[starts] == ends
    same_type = np.equal(*_types(truth[starts], pred[starts]).codes.reshape(2, -1))
    fates = {"right": same_span & same_type, "wrong_type": same_span, "wrong_boundary": found}
    fate = np.select([*fates.values()], [_BITS[name] for name in fates], _BITS["missed"])
    marks[starts] |= _BITS["actual"] | fate
    marks[claims] |= _BITS["predicted"] | ~real * _BITS["invented"]
    return np.asarray(marks)


def _marked(rows: Checked, model: ModelColumns, name: str) -> Array:
    return np.asarray(rows.numbers(Role("derived", model.name)) & _BITS[name] > 0)


def _of_types(model: ModelEvaluation) -> Iterator[EntityCounts | Measure]:
    """Each type is a slice of the sentences that hold it, in the truth or in the predictions."""
    cells, setting = model.rows.summary.outcomes[model.model], model.setting
    assert cells
    names = sorted(str(name) for name in cells.axes["type"].used() if name is not None)
    if not names:
        return
    types = positions(cells.axes["type"], names)
    sizes = np.bincount(types, minlength=len(names))[: len(names)]
    order = types.argsort(kind="stable")[: sizes.sum()]
    weight_sum, weight_square_sum = cells.weight_sum[order], cells.weight_square_sum[order]
    clusters = None if cells.clusters is None else cells.clusters[order]
    weight = weight_square_sum / weight_sum if setting.layout.weight else None
    extras = Extras(weight_sum if weight is None else weight_sum / weight, weight, clusters)
    values = {n: np.array(cells.axes[n].labels, float)[cells.axes[n].codes[order]] for n in _COUNTS}
    (sums,) = tally_values([values], Segmented(extras, offsets_of(sizes)))
    totals = np.add.reduceat([*values.values()] * weight_sum, offsets_of(sizes)[:-1], axis=1)
    totals = totals * setting.layout.weight_unit if setting.layout.weight else totals.astype(int)
    for name, counts in zip(names, totals.T.tolist(), strict=True):
        yield EntityCounts(model.name, name, *counts)
    estimator = MeanEstimator(sums, setting.design, setting.level)
    for metric in _BY_TYPE:
        numbers = np.column_stack(np.broadcast_arrays(*estimator.estimate(metric)[:3], sizes))
        for name, row in zip(names, numbers.tolist(), strict=True):
            yield Measure.of(model.name, metric.name, name, None, *row[:3], NAN, NAN)


class _EntityKinds(RowKinds):
    """Whether an entity starts at a token, and whether it is wrong."""

    stratum, symptoms, least = np.array([0, 1, 1]), np.array([[0.0, 0, 1]]), np.array([0.3])

    def of(self, rows: Checked, errors: Callable[[], Array]) -> Array:
        return np.where(errors() > 0, np.uint8(2), _marked(rows, self.model, "right"))


class Entities(GroupedTask):
    name = "entities"
    offers = ("entities",)
    metrics = ("entity_f1", "entity_precision", "entity_recall", "accuracy")
    has_sentences = True
    guards, summary_metrics = metrics[:1], metrics[1:3]
    options = ("labels", "score")
    unit = "sentence"
    baseline = "tagging every token O"
    data_findings = (partial(few_rows, unit=unit), few_clusters)

    def chosen(
        self, options: Options, layout: Layout, offers: Collection[Need] = ()
    ) -> dict[str, Metric]:
        metrics = super().chosen(options, layout, (*self.offers, "labels", "one label"))
        metrics |= {token_accuracy.name: token_accuracy} if "accuracy" in metrics else {}
        return {name: metric for name, metric in metrics.items() if metric.form(self.offers)}

    def check(self, batch: Offered) -> Outputs:
        columns: dict[Role, Column] = {role: batch.columns[role] for role in batch.playing("score")}
        columns[TRUTH] = truth = _tags(batch, TRUTH)
        groups = Grouping.of(keys := np.asarray(batch.columns[GROUP]))
        if isinstance(weight := batch.columns.get(role := Role("weight")), np.ndarray):
            refuse_gaps(weight, batch.given[role].name)
            # Tokens of weight 0 are gone before the usual check could see them.
            check_groups(Checked({GROUP: keys, role: weight}, len(keys), None), batch.given)
        order = slice(None) if groups.order is None else groups.order
        for model in dict.fromkeys(role.owner for role in batch.playing("pred", "score")):
            role, marks = Role("pred", model), np.empty(len(truth), np.uint8)
            outputs = (output for output in (role, Role("score", model)) if output in batch.columns)
            pred, *_ = (_tags(batch, output) for output in outputs)
            marks[order] = _marks(truth[order], pred[order], groups.offsets[:-1])
            columns |= {role: pred, Role("derived", model): marks}
        if batch.given[GROUP] == RUNNING_TEXT:
            places = np.arange(len(truth)) - groups.offsets[:-1].repeat(np.diff(groups.offsets))
            columns[GROUP] = np.cumsum(places % STRETCH == 0)
        return Outputs(columns)

    def reduce(
        self, rows: Checked, offsets: Array, model: ModelColumns, options: Options
    ) -> Mapping[str, Array]:
        marks = {n: _marked(rows, model, n) for n in (*_COUNTS[:3], "right tokens")}
        truth = rows.labels(TRUTH)
        marks["outside"] = np.array([not entity_type(x) for x in truth.labels]).take(truth.codes)
        counts = {n: np.add.reduceat(v, offsets[:-1], dtype=np.int32) for n, v in marks.items()}
        return {n: 1.0 * v for n, v in (counts | {"tokens": np.diff(offsets)}).items()}

    def outcomes(
        self, rows: Checked, offsets: Array, model: ModelColumns, units: Segmented
    ) -> Cells:
        """How many sentences have each combination of `_COUNTS`, for each type of entity."""
        marks = rows.numbers(Role("derived", model.name))
        # The first token also comes without marks, so that there is a cell even if no entity is.
        true, claims = (np.flatnonzero(_marked(rows, model, n)) for n in ("actual", "predicted"))
        types = _types(rows.labels(TRUTH)[true], rows.labels(Role("pred", model.name))[claims])
        of_claims = _BITS["predicted"] | _BITS["invented"]
        marks = np.concatenate([marks[true] & ~of_claims, marks[claims] & of_claims, [0]])
        types, width = join([types, Coded(np.zeros(1, int), [None])]), len(types.labels) + 1
        sentence = slice_codes(offsets)[np.concatenate([true, claims, [0]])].astype(np.int64)
        pairs, pair = dense_index(sentence * width + types.codes, len(offsets) * width)
        axes = {"type": Coded(pairs % width, types.labels)}
        for name in _COUNTS:
            counts = np.bincount(pair[marks & _BITS[name] > 0], minlength=len(pairs))
            axes[name] = Coded(counts, range(counts.max() + 1))
        return Cells.build(axes, units.extras(pairs // width), None)

    def errors(self, rows: Checked, model: ModelColumns, options: Options) -> RowErrors:
        actual, predicted, right = (1 * _marked(rows, model, name) for name in _COUNTS[:3])
        return RowErrors(actual + predicted - 2 * right, str, str)

    def worst(self, rows: Checked, options: Options, origin: Origin) -> WorstRows:
        if not rows.rows:
            return super().worst(rows, options, origin)
        rows, groups, _ = grouped(rows)

        def entities(role: Role, sentence: int) -> list[str]:
            tags = rows.labels(role)[slice(*groups.offsets[sentence : sentence + 2])]
            ends = zip(*spans(tags, groups.offsets[:1])[:2], strict=True)
            return [f"{entity_type(tags.labels[tags.codes[a]])} {a}:{b + 1}" for a, b in ends]

        def unmatched(role: Role, other: Role, sentence: int) -> tuple[Label, ...]:
            theirs = set(entities(other, sentence))
            return tuple(span for span in entities(role, sentence) if span not in theirs)

        def of_sentences(model: ModelColumns) -> RowErrors:
            wrong, pred = self.errors(rows, model, options).size, Role("pred", model.name)
            size = np.add.reduceat(np.asarray(wrong), groups.offsets[:-1])
            return RowErrors(size, partial(unmatched, TRUTH, pred), partial(unmatched, pred, TRUTH))

        origin = origin._replace(positions=origin.positions[groups.first_rows])
        return worst_rows(list(map(of_sentences, rows.models)), origin, options.mistakes)

    def slice_tests(self, slices: Partition, evaluation: ModelEvaluation) -> Iterator[SliceTests]:
        tests = slices.share(evaluation, {"right": 2}, {"actual": 1, "predicted": 1})
        return (test._replace(fault="entities") for test in tests)

    def row_kinds(self, evaluation: ModelEvaluation) -> list[RowKinds]:
        return [_EntityKinds(evaluation)]

    def completed(self, results: Results, evaluations: Sequence[ModelEvaluation]) -> Results:
        records = [record for model in evaluations for record in _of_types(model)]
        counts = [record for record in records if isinstance(record, EntityCounts)]
        return replace(
            results,
            measures=[*results.measures, *(r for r in records if isinstance(r, Measure))],
            about={**results.about, **{m.name: m.description for m in _BY_TYPE if counts}},
            labels=sorted({record.label for record in counts}),
            class_metric=entity_f1.name,
            entities=counts,
        )

    def title(self, setting: Setting) -> str:
        return "Tagged text"

    def assumptions(self, setting: Setting, state: State) -> Iterator[str]:
        yield "An entity is right only if both its span and its type are."
        if any(model.score and not model.pred for model in setting.layout.models):
            yield "A token's highest score is its tag."

    def in_practice(self, evaluation: ModelEvaluation) -> str | None:
        rows = [row[2:] for row in _of_types(evaluation) if isinstance(row, EntityCounts)]
        total = EntityCounts("", "", *np.sum([[0] * len(_COUNTS), *rows], axis=0).tolist())
        if not total.actual:
            return None
        return (
            f"Of {count(total.actual)} entities it gets {percent(total.right / total.actual)} "
            f"right, misses {count(total.missed)}, gives {count(total.wrong_type)} the wrong type "
            f"and {count(total.wrong_boundary)} a wrong boundary; it invents "
            f"{count(total.invented)}."
        )

    def advice(self, evaluation: ModelEvaluation) -> str:
        return "Quote entity F1 with its interval. Token accuracy is high for any tagger."
