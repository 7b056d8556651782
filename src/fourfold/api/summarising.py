"""From checked rows to the tallies that a report needs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from fourfold.api.prepared import TARGET, Prepared
from fourfold.api.selection import TRUTH, Role
from fourfold.columns.coded import Coded
from fourfold.columns.indicators import is_sparse
from fourfold.formulas import losses
from fourfold.formulas.terms import error_term, score_term, truth_term
from fourfold.kernels.arrays import Array, is_large, is_long
from fourfold.kernels.grouping import BLOCKS, Groups, block_of
from fourfold.kernels.summing import over_blocks, sum_rows, total_weight
from fourfold.kernels.threads import each
from fourfold.stats.count_estimator import FALSE_ALARM, MISSED
from fourfold.stats.setting import DEFAULT_THRESHOLD, predicts_from_scores
from fourfold.tallies.cells import Cells
from fourfold.tallies.ranks import Ranks, Rows
from fourfold.tallies.state import Layout, Options, State, Summary
from fourfold.tallies.sums import FIRST, Sums

_BITS = range(4)


def _anchor(truth: Array, mass: Array | None) -> float:
    """The mean, and exactly the value of a constant."""
    (offset,) = sum_rows((losses.offset,), truth, truth, mass, float(truth[0]))
    return float(truth[0] + offset / total_weight(truth, mass))


class _Summariser:
    """The tallies of one set of rows. Only the whole data pairs later models with the first."""

    def __init__(
        self, batch: Prepared, options: Options, layout: Layout, whole: bool, compiled: bool
    ) -> None:
        self._batch, self._options, self._layout = batch, options, layout
        self._whole, self._compiled = whole, compiled
        self._truth, self._extras = batch.columns[TRUTH], batch.extras
        self._regression = options.task == "regression"
        self._target = self._truth if self._regression else batch.columns.get(TARGET)
        part = "pred" if self._regression else "score"
        self._scores = [batch.columns.get(Role(part, model.name)) for model in layout.models]

    def _predicted(self, model: int) -> Any:
        """Given labels, or those that scores imply; see `Setting.predictions`."""
        if not predicts_from_scores(self._options, self._layout, model):
            return self._batch.columns[Role("pred", self._layout.models[model].name)]
        score, threshold = self._scores[model], self._options.threshold
        assert score is not None
        threshold = DEFAULT_THRESHOLD if threshold is None else threshold
        if self._options.task == "multilabel":
            return score >= threshold
        if score.ndim == 1:
            return Coded((score >= threshold).view(np.uint8), (0, 2))
        if score.shape[1] == 2 and self._options.task != "multiclass":
            return Coded((score >= threshold) @ np.array([1, 2], np.uint8), _BITS)
        best = np.concatenate(over_blocks(lambda block: block.argmax(axis=1), score))
        return Coded(best, range(score.shape[1]))

    def _cells(self, truth: Coded, preds: list[Coded]) -> Iterator[Cells]:
        for model, pred in enumerate(preds):
            axes = {"truth": truth, "pred": pred}
            if self._extras.block is not None:
                axes["block"] = Coded(self._extras.block, range(BLOCKS))
            elif model and self._whole:
                axes["first"] = preds[0]
            yield Cells.build(axes, self._extras)

    def _outcomes(self, pred: Any, blocks: Array) -> tuple[Coded, Cells]:
        """Whether each row is wholly right, and the table of what happened to each label.

        True negatives are implied, except in the first column, so that every block appears.
        """
        rows, width = self._truth.shape
        outcome = self._truth.astype(np.uint8) * 2 + pred.astype(np.uint8)
        if is_sparse(outcome):
            first = np.full(rows, 4, np.uint8), np.zeros(rows, np.int32), np.arange(rows + 1)
            cells = (outcome + type(outcome)(first, shape=outcome.shape)).tocoo()
            row, label, values = cells.row, cells.col, cells.data & 3
        else:
            outcome = np.ascontiguousarray(outcome)
            outcome[:, 0] += 4
            places = np.flatnonzero(outcome != 0)
            (row, label), values = np.divmod(places, width), outcome.take(places) & 3
        right = np.ones(rows, np.uint8)
        right[row[(values == FALSE_ALARM) | (values == MISSED)]] = 0
        axes = {"label": Coded(label, range(width)), "outcome": Coded(values, _BITS)}
        axes["block"] = Coded(blocks[row], range(BLOCKS))
        return Coded(right, (False, True)), Cells.build(axes, self._extras(row))

    def _sums(self, model: int, anchor: float) -> Sums | None:
        score, first, target = self._scores[model], self._scores[0], self._target
        if score is None or target is None:
            return None
        term = error_term if self._regression else score_term
        terms = [term(target, score)]
        if model and self._whole and first is not None:
            theirs = term(target, first)
            terms.append(theirs._replace(names=tuple(FIRST + name for name in theirs.names)))
        if self._regression:
            terms.append(truth_term(target, anchor))
        return Sums.build(terms, target, self._extras, self._compiled, anchor)

    def summary(self) -> Summary:
        models, rows, extras = range(len(self._scores)), self._batch.rows, self._extras
        cells: Any = (None,) * len(models)
        outcomes, anchor, ranks = cells, 0.0, None
        if self._regression:
            anchor = _anchor(self._truth, extras.mass)
        elif self._options.task == "multilabel":
            blocks = block_of(np.arange(rows)) if extras.block is None else extras.block
            right, outcomes = zip(
                *[self._outcomes(self._predicted(m), blocks) for m in models], strict=True
            )
            cells = tuple(self._cells(Coded(np.zeros(rows, np.uint8), (True,)), list(right)))
        else:
            cells = tuple(self._cells(self._truth, [self._predicted(model) for model in models]))
        if any(score is not None for score in self._scores):
            ranks = Ranks((Rows(self._target, tuple(self._scores), extras),))
        later = [self._sums(model, anchor) for model in models[1:]]
        paired = next((own for own in later if own and FIRST + own.names[0] in own.names), None)
        sums = (paired.of_first() if paired else self._sums(0, anchor), *later)
        return Summary(
            rows if extras.count is None else int(extras.count.sum()), cells, outcomes, sums, ranks
        )


def _slices(batch: Prepared, column: str) -> Iterator[tuple[Any, Prepared]]:
    key = batch.columns[Role("by", column)]
    groups = Groups(key.codes, len(key.labels))
    others = {role: own for role, own in batch.columns.items() if role.part != "by"}
    arranged = Prepared(others, batch.rows, batch.layout).moved(groups.arrange, batch.rows)
    for label, start, stop in zip(key.labels, groups.edges, groups.edges[1:], strict=False):
        if stop > start:
            yield label, arranged.moved(lambda c, rows=slice(start, stop): c[rows], stop - start)  # type: ignore[misc]


@np.errstate(all="ignore")  # scores far outside 0 to 1 overflow losses that are never reported
def summarise(batch: Prepared, options: Options) -> State:
    """The state of these rows alone. It keeps their arrays, so they must not change."""
    layout, summaries = batch.layout, dict[Any, Summary]()
    if layout and batch.rows:
        truth = batch.columns[TRUTH]
        values = truth.codes if isinstance(truth, Coded) else truth
        compiled = is_large(values)

        def summary(rows: Prepared, whole: bool = False) -> Summary:
            return _Summariser(rows, options, layout, whole, compiled).summary()

        summaries[None] = summary(batch, whole=True)
        for column in layout.by:
            labels, parts = zip(*_slices(batch, column), strict=True)
            found = each(summary, parts) if is_long(values) else map(summary, parts)
            summaries |= {(column, label): own for label, own in zip(labels, found, strict=True)}
    return State(options, layout, summaries, batch.dropped, batch.weightless, batch.unbounded)
