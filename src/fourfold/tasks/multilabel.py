"""Any number of labels per row."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fourfold.columns.coded import Coded, sorted_labels
from fourfold.columns.containers import Column, shape_of
from fourfold.columns.indicators import is_sparse, marks, same_matrices
from fourfold.errors import InputError, option
from fourfold.facts import Fact, fact
from fourfold.formulas.label_metrics import accuracy, f1_by_chance, f1_macro
from fourfold.kernels.arrays import Array
from fourfold.kernels.grouping import BLOCKS, block_of
from fourfold.rows.batch import TARGET, TRUTH, Offered, Outputs, Role
from fourfold.rows.checked import Checked
from fourfold.rows.scores import checked_scores, reordered
from fourfold.stats import findings, suspicions
from fourfold.stats.count_estimator import FALSE_ALARM, MISSED
from fourfold.stats.division import Division
from fourfold.stats.faults import Trials
from fourfold.stats.results import Results, Standing, known
from fourfold.stats.setting import Output, Setting
from fourfold.stats.subject import Classifier, RowSet, Tagger
from fourfold.tallies.cells import Cells
from fourfold.tallies.setup import ModelColumns, Options
from fourfold.tallies.state import State, Summary
from fourfold.tasks import mistakes
from fourfold.tasks.classification import Classification, flags, offers_of, threshold_of
from fourfold.tasks.row_kinds import RowKinds, TagKinds
from fourfold.tasks.tallying import cells_per_model


def _tags(rows: Checked, model: ModelColumns, options: Options) -> Array:
    if model.decides_by_score(options):
        return flags(rows.numbers(Role("score", model.name)), model, options)
    return rows.numbers(Role("pred", model.name))


def _outcomes(rows: Checked, pred: Array, blocks: Array) -> tuple[Coded, Cells]:
    """Whether each row is wholly right, and the table of what happened to each label.

    True negatives are implied, except in the first column, so that every block appears.
    """
    truth = rows.numbers(TRUTH)
    size, width = truth.shape
    outcome: Any = truth.astype(np.uint8) * 2 + pred.astype(np.uint8)
    if not isinstance(outcome, np.ndarray):
        first = np.full(size, 4, np.uint8), np.zeros(size, np.int32), np.arange(size + 1)
        cells = (outcome + type(outcome)(first, shape=outcome.shape)).tocoo()
        row, label, values = cells.row, cells.col, cells.data & 3
    else:
        outcome = np.ascontiguousarray(outcome)
        outcome[:, 0] += 4
        places = np.flatnonzero(outcome != 0)
        row = places // width  # NumPy vectorises this, but not a remainder
        label, values = places - row * width, outcome.take(places) & 3
    right = np.ones(size, np.uint8)
    right[row[(values == FALSE_ALARM) | (values == MISSED)]] = 0
    names = (rows.layout and rows.layout.tags) or range(width)
    axes = {"label": Coded(label, names), "outcome": Coded(values, range(4))}
    axes["block"] = Coded(blocks[row], range(BLOCKS))
    return Coded(right, (False, True)), Cells.build(axes, rows.extras(row))


class Multilabel(Classification):
    name = "multilabel"
    options = ("labels", "threshold", "score")
    offers = ("labels", "ranking", "probabilities")
    metrics = (
        *("accuracy", "precision_macro", "recall_macro", "f1_macro", "f1_weighted"),
        *("roc_auc", "log_loss", "brier"),
    )
    guards = ("roc_auc", "f1_macro", "accuracy", "log_loss")
    error_name = "tags"
    telling = ("accuracy", "f1_macro")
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
            **{" ".join(filter(None, r)): batch.columns[r] for r in roles}
        )
        width, headings = shape_of(matrices[0])[1], batch.given[TRUTH].headings
        classes = headings or asked or range(width)
        if len(classes) != width or (headings and asked):
            raise InputError(
                f"For a multilabel truth, {option('labels')} names each of its {width} columns, "
                "if they have no names of their own. Give that many, or leave it out."
            )
        dense = not all(map(is_sparse, matrices))
        columns, unbounded = dict[Role, Column](), []
        for role, matrix in zip(roles, matrices, strict=True):
            given = batch.given[role]
            own = given.frame_names or given.headings or ()
            if set(map(str, own)) == set(map(str, classes)):  # also pandas' numbers, reordered
                matrix = reordered(matrix, given._replace(headings=tuple(own)), classes)
            elif not isinstance(classes, range):
                matrix = reordered(matrix, given, classes)
            if role.part == "score":
                columns[role], bounded = checked_scores(matrix, given)
                unbounded += [role.owner] * (not bounded)
            else:
                columns[role] = marks(matrix, given.name).T if dense else matrix
        return Outputs({**columns, TARGET: columns[TRUTH]}, classes, True, tuple(unbounded))

    def tally(self, rows: Checked, options: Options, paired: bool) -> Summary:
        blocks = block_of(np.arange(rows.rows)) if rows.extras.block is None else rows.extras.block
        right, outcomes = zip(
            *[_outcomes(rows, _tags(rows, m, options), blocks) for m in rows.models], strict=True
        )
        cells = cells_per_model(rows, Coded(np.zeros(rows.rows, np.uint8), (True,)), right, paired)
        return self._summary(rows, options, paired, cells, outcomes)

    def errors(self, rows: Checked, model: ModelColumns, options: Options) -> mistakes.RowErrors:
        assert rows.layout
        score = None if model.name in rows.unbounded else rows.optional(Role("score", model.name))
        tags, names = _tags(rows, model, options), rows.layout.tags or rows.layout.classes
        return mistakes.wrong_tags(rows.numbers(TRUTH), tags, names, score, model.logits)

    def settle(self, state: State) -> tuple[Multilabel, Setting]:
        def output(model: ModelColumns) -> Output:
            threshold = threshold_of(model, state)
            return Output(
                offers_of(model, state, threshold is not None), threshold, None, model.logits
            )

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

    def subject(self, rows: RowSet, model: int) -> Tagger:
        return Tagger(rows, model)

    def row_kinds(self, subject: Classifier) -> Iterable[RowKinds]:
        return [TagKinds(subject)]

    def _decision_trials(self, slices: Division, subject: Classifier) -> Iterable[Trials]:
        return slices.tags(subject)

    def completed(self, results: Results, subjects: Sequence[Classifier]) -> Results:
        """Tags that were given must beat as many given at random, which is each model's own bar."""
        standings = dict(results.standings)
        for own in subjects:
            row, so_far = own.measures.get(f1_macro.name), standings.get(own.name)
            if row and own.labelled and own.decides and (so_far is None or so_far.beats):
                chance = f1_by_chance(own.labelled.counts)
                beats = row.low is not None and row.low > chance
                if so_far is None or not beats:
                    standings[own.name] = Standing(row._replace(baseline=known(chance)), beats)
        return super().completed(replace(results, standings=standings), subjects)

    def kind(self, setting: Setting) -> Fact:
        return fact("task:multilabel", labels=len(setting.classes))

    def in_practice(self, subject: Classifier) -> Fact | None:
        share = accuracy(subject.tallied.counts)
        return fact("practice:wholly-right", share=share) if subject.labelled else None

    def advice(self, subject: Classifier, found: Mapping[str, Fact]) -> Fact:
        return fact("quote:ranking" if subject.labelled is None else "quote:labels")
