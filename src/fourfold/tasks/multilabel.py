"""Any number of labels per row."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fourfold.columns.coded import Coded, sorted_labels
from fourfold.columns.containers import Column, shape_of
from fourfold.columns.indicators import is_sparse, marks, same_matrices
from fourfold.columns.label_codes import positions
from fourfold.errors import InputError, option
from fourfold.formulas.label_metrics import accuracy, f1_by_chance, f1_macro
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import offsets_of
from fourfold.rows import mistakes
from fourfold.rows.batch import CLUSTER, COUNT, TARGET, TRUTH, Offered, Outputs, Role
from fourfold.rows.checked import Checked
from fourfold.rows.scores import checked_scores, reordered
from fourfold.rows.tallying import cells_per_model
from fourfold.slices.faults import SliceTests
from fourfold.slices.partition import Partition
from fourfold.slices.row_kinds import RowKinds, TagKinds
from fourfold.stats.count_estimator import FALSE_ALARM, MISSED, UNLABELLED
from fourfold.stats.evaluation import ClassifierEvaluation, MultilabelEvaluation
from fourfold.stats.results import Results, Standing, known
from fourfold.stats.setting import Output, Setting
from fourfold.tallies.cells import Cells
from fourfold.tallies.clusters import hashed
from fourfold.tallies.scored_rows import UNKNOWN
from fourfold.tallies.setup import ModelColumns, Options
from fourfold.tallies.state import State, Tallies
from fourfold.tasks.classification import (
    QUOTE_RANKING,
    Classification,
    flags,
    offers_of,
    threshold_of,
)
from fourfold.verdicts import findings, suspicions
from fourfold.wording import percent, plural, shown

_BLOCKS = 128


def _unlabelled(rows: Checked) -> Array | None:
    """The cells whose truth is one to ignore, if the rows can have any."""
    target = rows.numbers(TARGET)
    return target == UNKNOWN if not is_sparse(target) and target.dtype != bool else None


def _tags(rows: Checked, model: ModelColumns, options: Options) -> Array:
    """The labels that a model gives, of those whose truth is known."""
    if model.decides_by_score(options):
        tags = flags(rows.numbers(Role("score", model.name)), model, options)
    else:
        tags = rows.numbers(Role("pred", model.name))
    return tags if (unlabelled := _unlabelled(rows)) is None else tags > unlabelled


def _has_unlabelled(state: State) -> bool:
    outcome = next(filter(None, state.whole.outcomes)).axes["outcome"]
    return bool((positions(outcome, range(5)) == UNLABELLED).any())


def _in_blocks(rows: Checked) -> Checked:
    """Independent rows, dealt to blocks that the jackknife can leave out. So are their copies."""
    offsets, count = rows.segmented.offsets, rows.extras.count
    if count is not None:
        pieces = np.minimum(count, _BLOCKS).astype(np.intp)
        offsets = offsets_of(pieces)[offsets]
    place = np.arange(offsets[-1]) - offsets[:-1].repeat(np.diff(offsets))
    block = hashed(place).astype(np.uint8) % _BLOCKS
    if count is None:
        return replace(rows, columns={**rows.columns, CLUSTER: block})
    many, copies, random = count > _BLOCKS, np.ones(len(block)), np.random.default_rng(0)
    block[many.repeat(pieces)] = np.tile(np.arange(_BLOCKS), many.sum())
    copies[many.repeat(pieces)] = random.multinomial(
        count[many].astype(int), [1 / _BLOCKS] * _BLOCKS
    ).ravel()
    kept = np.flatnonzero(copies)
    origin = np.arange(rows.rows).repeat(pieces)[kept]
    blocked = rows.moved(lambda column: column[origin], len(kept))
    columns = {**blocked.columns, CLUSTER: block[kept], COUNT: copies[kept]}
    return replace(
        blocked,
        columns=columns,
        offsets=None if rows.offsets is None else kept.searchsorted(offsets),
    )


def _outcomes(rows: Checked, pred: Array) -> tuple[Coded, Cells]:
    """Whether each row is wholly right, and the table of what happened to each label.

    True negatives are implied, except in the first column, so that every cluster appears.
    """
    truth = rows.numbers(TRUTH)
    size, width = truth.shape
    outcome: Any = truth.astype(np.uint8) * 2 + pred.astype(np.uint8)
    if not isinstance(outcome, np.ndarray):
        first = np.full(size, 8, np.uint8), np.zeros(size, np.int32), np.arange(size + 1)
        cells = (outcome + type(outcome)(first, shape=outcome.shape)).tocoo()
        row, label, values = cells.row, cells.col, cells.data & 7
    else:
        outcome = np.ascontiguousarray(outcome)
        if (unlabelled := _unlabelled(rows)) is not None:
            outcome[unlabelled] = UNLABELLED
        outcome[:, 0] += 8
        places = np.flatnonzero(outcome != 0)
        row = places // width  # NumPy vectorises this, but not a remainder
        label, values = places - row * width, outcome.take(places) & 7
    right = np.ones(size, np.uint8)
    right[row[(values == FALSE_ALARM) | (values == MISSED)]] = 0
    names = (rows.layout and rows.layout.tags) or range(width)
    axes = {"label": Coded(label, names), "outcome": Coded(values, range(5))}
    slices = rows.segmented.slices
    return Coded(right, (False, True)), Cells.build(
        axes, rows.extras(row), None if slices is None else slices[row]
    )


class Multilabel(Classification):
    name = "multilabel"
    evaluation = MultilabelEvaluation
    options = ("labels", "threshold", "score")
    offers = ("labels", "ranking", "probabilities")
    metrics = (
        *("accuracy", "precision_macro", "recall_macro", "f1_macro", "f1_weighted"),
        *("roc_auc", "log_loss", "brier"),
    )
    guards = ("roc_auc", "f1_macro", "log_loss")
    error_name = "tags"
    summary_metrics = ("accuracy", "f1_macro")
    data_findings = (findings.few_in_class, findings.few_clusters)
    findings = (
        findings.no_better_order,
        findings.never_predicted,
        findings.inverted,
        suspicions.perfect,
    )

    def check(self, batch: Offered) -> Outputs:
        """The truth, predictions and scores as matrices with the same columns."""
        roles, asked = [TRUTH, *batch.playing("pred", "score")], batch.options.labels
        matrices: list[Any] = same_matrices(
            **{" ".join(filter(None, r[:2])): batch.columns[r] for r in roles}
        )
        width, headings = shape_of(matrices[0])[1], batch.given[TRUTH].headings
        classes = headings or asked or range(width)
        if len(classes) != width or (headings and asked):
            raise InputError(
                f"For a multilabel truth, {option('labels')} names each of its {width} columns, "
                "if they have no names of their own. Give that many, or leave it out."
            )
        dense = not all(map(is_sparse, matrices))
        columns, unbounded, unlabelled = dict[Role, Column](), [], None
        if not is_sparse(matrices[0]) and batch.options.ignored_numbers:
            unlabelled = batch.options.ignored_in(matrices[0])
        for role, matrix in zip(roles, matrices, strict=True):
            given = batch.given[role]
            names = given.frame_names or given.headings or ()
            if set(map(str, names)) == set(map(str, classes)):  # also pandas' numbers, reordered
                matrix = reordered(matrix, given._replace(headings=tuple(names)), classes)
            elif not isinstance(classes, range):
                matrix = reordered(matrix, given, classes)
            if unlabelled is not None and not is_sparse(matrix):  # whatever such cells hold
                matrix = np.where(unlabelled, 0, matrix)
            if role.part == "score":
                columns[role], bounded = checked_scores(matrix, given)
                unbounded += [role.owner] * (not bounded)
            else:
                columns[role] = marks(matrix, given.name).T if dense else matrix
        target = columns[TRUTH]
        if unlabelled is not None:
            target = np.where(unlabelled, np.uint8(UNKNOWN), np.asarray(target))
        return Outputs({**columns, TARGET: target}, classes, True, tuple(unbounded))

    def tally(self, rows: Checked, options: Options) -> Tallies:
        blocked = _in_blocks(rows) if rows.extras.cluster is None else rows
        right, outcomes = zip(
            *[_outcomes(blocked, _tags(blocked, m, options)) for m in rows.models], strict=True
        )
        cells = cells_per_model(blocked, Coded(np.zeros(blocked.rows, np.uint8), (True,)), right)
        return self._tallies(rows, options, cells, outcomes)

    def errors(self, rows: Checked, model: ModelColumns, options: Options) -> mistakes.RowErrors:
        assert rows.layout
        score = None if model.name in rows.unbounded else rows.optional(Role("score", model.name))
        tags, names = _tags(rows, model, options), rows.layout.tags or rows.layout.classes
        return mistakes.wrong_tags(rows.numbers(TRUTH), tags, names, score, model.logits)

    def settle(self, state: State) -> tuple[Multilabel, Setting]:
        def output(model: ModelColumns) -> Output:
            threshold = threshold_of(model, state)
            offers = offers_of(model, state, threshold is not None)
            offers -= {"probabilities"} if _has_unlabelled(state) else set()
            return Output(offers, threshold, None, model.logits)

        outputs, labels = [output(model) for model in state.columns.models], state.columns.classes
        if not labels:
            tallied = (cells.axes["label"].labels for cells in filter(None, state.whole.outcomes))
            labels = tuple(sorted_labels({tag for tags in tallied for tag in tags} - {None}))
        if not labels:
            raise InputError(
                f"No row of {state.columns.truth} or of the predictions has a tag, so there is "
                "nothing to score. Name the columns that list the tags."
            )
        return self, self._setting(state, outputs, classes=labels, columns=labels)

    def row_kinds(self, evaluation: ClassifierEvaluation) -> Iterable[RowKinds]:
        return [TagKinds(evaluation)]

    def _decision_tests(
        self, slices: Partition, evaluation: ClassifierEvaluation
    ) -> Iterable[SliceTests]:
        return slices.tags(evaluation)

    def completed(self, results: Results, evaluations: Sequence[ClassifierEvaluation]) -> Results:
        """Tags that were given must beat as many given at random, which is each model's own bar."""
        standings = dict(results.standings)
        for model in evaluations:
            row, so_far = model.measures.get(f1_macro.name), standings.get(model.name)
            if row and model.labelled and model.decides and (so_far is None or so_far.beats):
                baseline = f1_by_chance(model.labelled.counts)
                beats = row.low is not None and row.low > baseline
                if so_far is None or not beats:
                    standings[model.name] = Standing(row._replace(baseline=known(baseline)), beats)
        return super().completed(replace(results, standings=standings), evaluations)

    def title(self, setting: Setting) -> str:
        return f"Multilabel classification with {plural(len(setting.classes), 'label')}"

    def assumptions(self, setting: Setting, state: State) -> Iterator[str]:
        yield from super().assumptions(setting, state)
        if _has_unlabelled(state):
            ignored = " or ".join(map(shown, setting.options.ignore))
            yield (
                f"Each label is judged on the rows where its truth is not {ignored}. Log loss and "
                "the Brier score are left out, as they need all of a row's labels."
            )

    def in_practice(self, evaluation: ClassifierEvaluation) -> str | None:
        share = percent(float(accuracy(evaluation.tallied.counts)))
        return f"It gets {share} of rows entirely right." if evaluation.labelled else None

    def advice(self, evaluation: ClassifierEvaluation) -> str:
        if evaluation.labelled is None:
            return QUOTE_RANKING
        return "Quote macro F1 with the per-label table: accuracy needs every label of a row right."
