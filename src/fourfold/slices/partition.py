"""Slices that divide the rows among them, with their tallies as the tests of faults take them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np

from fourfold.columns.coded import Label
from fourfold.columns.label_codes import positions
from fourfold.formulas.declaration import safe_divide
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.segments import offsets_of, segment_sums, slice_codes
from fourfold.slices import faults
from fourfold.slices.contrasts import Membership, Parts
from fourfold.slices.faults import FEWEST_ROWS, SliceTests
from fourfold.stats.count_estimator import UNLABELLED
from fourfold.stats.evaluation import ClassifierEvaluation, ModelEvaluation
from fourfold.stats.row_set import RowSet
from fourfold.stats.setting import Setting
from fourfold.stats.variance import DesignEffect
from fourfold.tallies.cells import Cells
from fourfold.tallies.clusters import ClusterIndex
from fourfold.tallies.extras import Extras, Segmented, times
from fourfold.tallies.runs import Run
from fourfold.tallies.scored_rows import LIKELIEST, ScoredRows

E = TypeVar("E", bound=ModelEvaluation)

MOST_SCORED = 20
"""Of many classes or labels, the scores of the commonest are tested one by one."""
_MOST_SUMS = 1 << 21  # in one table of slices by classes
_MOST_ROWS = 1 << 14  # of a slice of quantities; they show a material fault many times over
_MOST_BANDS, _BAND_ROWS = 32, 60


def _commonest(rows: Array, most: int) -> Array:
    """The positions of the classes that have enough rows to be tested alone."""
    order = np.argsort(-rows, kind="stable")[:most]
    return np.sort(order[rows[order] >= FEWEST_ROWS])


def band_edges(sides: Sequence[Run], bands: int) -> Array:
    """Scores that cut each class into equal shares, so that a rare one is cut finely too."""
    shares = np.arange(1, bands) / bands
    cuts = [run.side.holding(shares * run.side.total) for run in sides if len(run.score)]
    return np.unique(np.concatenate([np.zeros(0, sides[0].score.dtype), *cuts]))


def class_strata(evaluation: ClassifierEvaluation, most: int) -> tuple[Array, list[Label]]:
    """For each of a model's labels its stratum, and their names. Rare classes share the last."""
    tallied = evaluation.tallied
    if evaluation.setting.positive is not None:
        return np.arange(len(tallied.labels) + 1).clip(max=1), list(tallied.labels[:2])
    common = _commonest(tallied.row_counts.actual, most - 1)
    stratum = np.full(len(tallied.labels) + 1, len(common))
    stratum[common] = np.arange(len(common))
    rare = len(common) < int(np.count_nonzero(tallied.row_counts.actual))
    return stratum, [*(tallied.labels[at] for at in common.tolist()), *[None] * rare]


class _Banded:
    """The sorted scores of both classes in each slice, with each band of them as one entry."""

    def __init__(self, runs: Sequence[Run], edges: Array) -> None:
        sizes, cuts = (
            [len(run.score) for run in runs],
            np.array([run.side.cuts(edges) for run in runs]),
        )
        self._extras = Extras.join([run.extras for run in runs], sizes)
        rows = np.diff(cuts)
        self.negative, self._slice, self.band = filled = rows.nonzero()
        self._size, self._rows, self._offsets = (
            rows.shape[1],
            rows[filled],
            offsets_of(rows[filled]),
        )
        self._weight_sum = self._total(self._extras.weight_sum)

    def _total(self, values: Array | None) -> Array:
        return 1.0 * self._rows if values is None else segment_sums(values, self._offsets)

    def mean(self, values: Array) -> Array:
        return safe_divide(self._total(times(self._extras.weight_sum, values)), self._weight_sum)

    def parts(self, setting: Setting) -> Parts:
        extras, count, weight_square_sum = self._extras, self._weight_sum, self._weight_sum
        if extras.weight is not None:
            count, weight_square_sum = (
                self._total(extras.count),
                self._total(extras.weight_square_sum),
            )
        members = Membership.of(setting, extras.cluster, extras.weight_sum)
        members = members and members._replace(entry=slice_codes(self._offsets))
        return Parts(self._size, self._slice, self._weight_sum, count, weight_square_sum, members)


def _stacked(runs: Sequence[Run]) -> Run:
    """Those of several slices as one."""
    sizes = [len(run.score) for run in runs]
    extras = Extras.join([run.extras for run in runs], sizes)
    return Run(
        np.concatenate([run.score for run in runs]), extras, None, offsets_of(np.array(sizes))
    )


class Partition:
    """Two slices or more, of which each row is in one. Its tests take a model on all rows."""

    def __init__(self, rows: RowSet) -> None:
        self.rows, self.setting, self._size = rows, rows.setting, len(rows.summary.slices)
        self._models: dict[int, Any] = {}

    def sliced(self, whole: E) -> E:
        """The same model on these slices."""
        if whole.model not in self._models:
            self._models[whole.model] = whole.on(self.rows)
        return cast(E, self._models[whole.model])

    def among(
        self, kept: Array, test: Callable[[Partition], Iterable[SliceTests]]
    ) -> list[SliceTests]:
        """A test of only the slices that a mask keeps, as if there were no others."""
        if kept.sum() < 2:
            return []
        return [
            tests.among(kept) for tests in test(Partition(self.rows.taken(np.flatnonzero(kept))))
        ]

    def _cells(self, evaluation: ClassifierEvaluation) -> tuple[Cells, Parts]:
        cells = self.sliced(evaluation).tallied.cells.only("truth", "pred")
        return cells, Parts.of_cells(cells, self.setting)

    def follows_truth(self, evaluation: ClassifierEvaluation) -> bool:
        """Whether each class lies in one slice. No scores could be right about such slices."""
        places = np.count_nonzero(self.sliced(evaluation).tallied.counts.actual)
        return bool(
            places
            == np.count_nonzero(evaluation.tallied.counts.actual)
            < evaluation.rows.summary.rows / FEWEST_ROWS
        )

    def decisions(
        self, evaluation: ClassifierEvaluation, ordered: bool = False
    ) -> Iterator[SliceTests]:
        cells, parts = self._cells(evaluation)
        truth, pred = (positions(axis, evaluation.tallied.labels) for axis in cells.axes.values())
        stratum, classes = class_strata(evaluation, _MOST_SUMS // parts.size)
        steps = abs(truth.astype(float) - pred).clip(max=len(evaluation.setting.classes) - 1)
        return faults.decision_tests(
            parts, stratum[truth], 1.0 * (truth != pred), classes, steps=steps if ordered else None
        )

    def tags(self, evaluation: ClassifierEvaluation) -> Iterator[SliceTests]:
        """Each label is a question with two classes."""
        cells, names = self.rows.summary.outcomes[evaluation.model], self.setting.classes
        assert cells and cells.clusters is not None
        # A place is a slice, or with clusters one of those within a slice.
        places = ClusterIndex.of(cells.slices, cells.clusters * bool(self.setting.design))
        most = max(MOST_SCORED, _MOST_SUMS // (4 * len(places.slices)))
        common = _commonest(evaluation.per_label.row_counts.actual, most)
        if not len(common):
            return
        # Columns are tallied by number, and tags by name.
        tallied = range(len(names)) if evaluation.setting.layout.classes else names
        label = positions(cells.axes["label"], tallied)
        outcome = positions(cells.axes["outcome"], range(5))
        assert places.pair is not None
        kept = np.isin(label, common) & (outcome > 0)
        keys = ((places.pair * len(common) + common.searchsorted(label)) * 5 + outcome)[kept]

        def with_true_negatives(totals: Array) -> Array:
            table = np.bincount(keys, totals[kept], len(places.slices) * len(common) * 5)
            table = table.reshape(-1, len(common), 5)
            rows = places.totals(totals * (label == 0))
            table[..., 0] = np.maximum(0, rows[:, None] - table.sum(axis=2))
            return table[..., :UNLABELLED]

        count = with_true_negatives(cells.count)
        place, question, outcome = at = count.nonzero()
        weight_sum, weight_square_sum = (
            with_true_negatives(totals)[at]
            for totals in (cells.weight_sum, cells.weight_square_sum)
        )
        members = Membership.of(self.setting, places.clusters[place], weight_sum)
        parts = Parts(
            self._size, places.slices[place], weight_sum, count[at], weight_square_sum, members
        )
        truth, wrong = question * 2 + (outcome >> 1), 1.0 * ((outcome >> 1) != (outcome & 1))
        # The errors of one row come together. Allow for as long a tail as a geometric count has.
        rows, whole = self._cells(evaluation)
        spoiled = whole.sums(whole.weight_sum, positions(rows.axes["pred"], [True]) * 1.0)
        effect = (2 * safe_divide(parts.sums(weight_sum, wrong), spoiled) - 1).clip(1, len(common))
        classes = [names[at] for at in common.repeat(2).tolist()]
        together = DesignEffect(effect, np.full(parts.size, np.inf))
        yield from faults.decision_tests(parts, truth, wrong, classes, len(common), together)

    def scores(self, evaluation: ClassifierEvaluation) -> Iterator[SliceTests]:
        """Of the positive class. Of many, each common one against the rest, and the likeliest."""
        assert evaluation.ranked
        setting, columns = self.setting, evaluation.ranked.columns
        if self.follows_truth(evaluation):
            return
        if setting.positive is not None:
            yield from self._column(evaluation, columns[0])
            return
        rows = dict(
            zip(evaluation.per_label.labels, evaluation.per_label.row_counts.actual, strict=True)
        )
        sizes = np.array([rows[setting.columns[column]] for column in columns])
        common = [columns[at] for at in _commonest(sizes, MOST_SCORED).tolist()]
        per_class = [
            [tests._replace(labels=[setting.columns[at]]) for tests in self._column(evaluation, at)]
            for at in common
        ]
        yield from map(faults.most_significant, zip(*filter(None, per_class), strict=True))
        if evaluation.output.offers >= {"class scores", "probabilities"}:
            yield from (
                tests._replace(fault="confidence")
                for tests in self._column(evaluation, LIKELIEST)[1:]
            )

    def _column(self, evaluation: ClassifierEvaluation, column: int) -> Sequence[SliceTests]:
        scores, ranked = self.rows.scores, self.sliced(evaluation).ranked
        assert evaluation.ranked and ranked and scores
        lone, points = self.setting.positive is not None, np.full((2, self._size), np.inf)
        if scores.exact:
            runs = (ranked.only if lone else ranked.sorted(column, bool(self.setting.design))).runs
        elif not (known := np.array([s.has(evaluation.model, column) for s in scores.apart])).all():
            return self.among(known, lambda fewer: fewer._column(evaluation, column))
        else:
            sides = list(
                zip(
                    *(s.sort(evaluation.model, column, False)[0] for s in scores.apart), strict=True
                )
            )
            points = np.array(
                [[(r.limits and len(r.score)) or np.inf for r in side] for side in sides]
            )
            runs = list(map(_stacked, sides))
            runs = [run.as_probabilities() for run in runs] if evaluation.output.logits else runs
        whole = (evaluation.ranked.only if lone else evaluation.ranked.sorted(column)).runs
        # A reduced score stands for a range of them, which must be narrow beside a band.
        bands = min(points.max(axis=0).min() / 4, evaluation.rows.summary.rows / _BAND_ROWS)
        banded = _Banded(runs, band_edges(whole, int(min(max(bands, 3), _MOST_BANDS))))
        parts, promise = banded.parts(self.setting), None
        if "probabilities" in evaluation.output.offers:
            promise = banded.mean(np.concatenate([run.score for run in runs]))
        lost = None if parts.members else self._lost_clustering(evaluation)
        blur = (0.5 / points).sum(axis=0)
        return faults.score_tests(parts, banded.band, 1.0 - banded.negative, promise, blur, lost)

    def _lost_clustering(self, evaluation: ClassifierEvaluation) -> DesignEffect | None:
        """For scores that were reduced: the most that clusters do to the truth or the answers."""
        if not self.setting.design:
            return None
        cells, parts = self._cells(evaluation)
        truth, pred = (
            parts.design_effect(1.0 * cells.axes[name].codes) for name in ("truth", "pred")
        )
        assert truth and pred
        return truth._replace(effect=np.maximum(truth.effect, pred.effect))

    @lazy
    def _samples(self) -> list[ScoredRows | None]:
        assert self.rows.scores
        return [scores.sample or scores.shown() for scores in self.rows.scores.apart]

    @lazy
    def _sampled(self) -> tuple[Parts, ScoredRows]:
        """Rows of quantities. One of a sample weighs as much as the rows that it stands for."""
        scores, samples = self.rows.scores, []
        assert scores
        if scores.exact and np.diff(scores.segmented.offsets).max() <= _MOST_ROWS:
            return Parts.of_rows(scores.segmented, self.setting), scores.rows
        for part, rows, size in zip(
            scores.apart, self._samples, self.rows.summary.sizes, strict=True
        ):
            assert rows
            count, weight = rows.extras.count, times(np.ones(len(rows)), rows.extras.weight)
            if not part.exact or len(rows) > _MOST_ROWS:
                if len(rows) > _MOST_ROWS:
                    places = np.arange(_MOST_ROWS) + np.random.default_rng(0).random(_MOST_ROWS)
                    rows = rows[(places * (len(rows) / _MOST_ROWS)).astype(np.intp)]
                counts = times(np.ones(len(rows)), rows.extras.count)
                count, weight = None, times(counts * (size / counts.sum()), rows.extras.weight)
            samples.append(replace(rows, extras=rows.extras._replace(count=count, weight=weight)))
        rows, offsets = ScoredRows.join(samples), offsets_of(np.array(list(map(len, samples))))
        return Parts.of_rows(Segmented(rows.extras, offsets), self.setting), rows

    def quantities(self, evaluation: ModelEvaluation) -> Iterable[SliceTests]:
        if (scores := self.rows.scores) is None:
            return ()
        if not scores.exact and not (known := np.array(list(map(bool, self._samples)))).all():
            return self.among(known, lambda fewer: fewer.quantities(evaluation))
        parts, rows = self._sampled
        return faults.quantity_tests(parts, rows.truth, rows.score(evaluation.model))

    def means(
        self, evaluation: ModelEvaluation, name: str, is_loss: bool = False
    ) -> Iterable[SliceTests]:
        """Of a grade or a loss. Two values can stand for its three moments."""
        sums = self.rows.summary.sums[evaluation.model]
        assert sums
        at, (moments, squares, low, high) = sums.names.index(name), sums.described
        lean = safe_divide(moments.cubes[at], 2 * moments.products[at, at])
        reach = np.sqrt(lean**2 + moments.products[at, at] / moments.weight_sum)
        ends = moments.mean[at] + lean + np.outer([-1, 1], reach)
        slices, codes, weight_sum = np.arange(self._size), None, moments.weight_sum
        total = weight_sum * moments.mean[at]
        if self.setting.design and sums.clusters:
            slices, codes, weight_sum, total = *sums.clusters[:3], sums.clusters.totals[at]
        upper = safe_divide(total - weight_sum * ends[0, slices], 2 * reach[slices])
        weight_sums = np.array([weight_sum - upper, upper])
        end, place = entries = weight_sums.nonzero()
        part, weight = slices[place], weight_sums[entries]
        count = weight * (self.rows.summary.sizes / moments.weight_sum)[part]
        weight_square_sum = (
            weight * (squares.weight_sum / moments.weight_sum)[part] if squares else weight
        )
        members = Membership.of(self.setting, None if codes is None else codes[place], weight)
        parts = Parts(self._size, part, weight, count, weight_square_sum, members)
        if not is_loss:
            return faults.grade_tests(parts, ends[end, part], low[at].min(), high[at].max())
        mirrored = faults.grade_tests(parts, -ends[end, part], -high[at].max(), -low[at].min())
        return [SliceTests("loss", t.p_value, -t.value, -t.expected) for t in mirrored]

    def share(
        self, evaluation: ModelEvaluation, top: Mapping[str, int], bottom: Mapping[str, int]
    ) -> Iterator[SliceTests]:
        """Of a ratio of two weighted sums of counts, which should be high.

        The things that one row counts go together, so each weighs as the design effect says.
        """
        sums, whole = self.rows.summary.sums[evaluation.model], evaluation.averaged.means
        assert sums
        up, down = (np.array([side.get(name, 0) for name in sums.names]) for side in (top, bottom))
        if not 0 < (share := safe_divide(up @ whole.values, down @ whole.values)) < 1:
            return
        moments, residual = whole.described.by_weight, up - share * down
        noise = residual @ moments.products @ residual / whole.effective_n
        effect = noise / (share * (1 - share) * (down @ whole.values))
        by_slice = sums.described.by_weight
        slices, codes, totals = np.arange(self._size), None, by_slice.mean * by_slice.weight_sum
        if self.setting.design and sums.clusters:
            slices, codes, _, totals = sums.clusters
        weight_sums = np.array([down - up, up]) @ totals
        right, place = entries = (weight_sums > 1e-9 * weight_sums.max()).nonzero()
        weight_sum = weight_sums[entries]
        members = Membership.of(self.setting, None if codes is None else codes[place], weight_sum)
        parts = Parts(
            self._size, slices[place], weight_sum, weight_sum / effect, weight_sum * effect, members
        )
        yield from faults.grade_tests(parts, 1.0 * right, 0, 1)


def decides_apart(evaluation: ClassifierEvaluation) -> bool:
    """Whether a model's decisions can be at fault where its scores are not."""
    if evaluation.labelled is None or evaluation.output.threshold is not None:
        return False
    if evaluation.ranked is None or evaluation.setting.positive is None:
        return evaluation.ranked is None or evaluation.output.answers is None
    # Given decisions that lie on the scores' curve were made from them.
    counts, ranking = evaluation.tallied.counts, evaluation.ranked.only.ranking
    if not len(ranking.pos):
        return True
    hits, alarms = counts.hits[1], counts.predicted[1] - counts.hits[1]
    reach = max(ranking.pos.total / len(ranking.pos), 0.002 * ranking.pos.total)
    weight_sums = np.array([hits - reach, hits + reach])
    fewest, most = ranking.neg.weight_at_least(ranking.pos.holding(weight_sums))
    return bool(
        (weight_sums[0] > 0 and alarms < fewest)
        or (weight_sums[1] < counts.actual[1] and alarms > most)
    )
