"""Slices that divide the rows among them, with their tallies as the tests of faults take them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from fourfold.columns.coded import Label, join
from fourfold.columns.label_codes import positions
from fourfold.formulas.terms import GRADE
from fourfold.kernels.arrays import Array
from fourfold.kernels.grouping import BLOCKS
from fourfold.kernels.lazy import lazy
from fourfold.stats import faults
from fourfold.stats.contrasts import Clustering, Parts, over
from fourfold.stats.faults import FEWEST_ROWS, Trials
from fourfold.stats.setting import Setting
from fourfold.stats.subject import Classifier, Subject
from fourfold.tallies.cells import Cells
from fourfold.tallies.extras import Extras, times
from fourfold.tallies.kept_scores import JoinedScores
from fourfold.tallies.runs import Run
from fourfold.tallies.scored_rows import LIKELIEST, ScoredRows
from fourfold.tallies.state import Summary

MOST_SCORED = 20
"""Of many classes or labels, the scores of the commonest are tested one by one."""
_MOST_SUMS = 1 << 21  # in one table of slices by classes
_MOST_ROWS = 1 << 14  # of a slice of quantities; they show a material fault many times over
_MOST_BANDS, _BAND_ROWS = 32, 60


def _stacked(tables: Sequence[Cells | None], lenient: bool) -> tuple[Cells, Parts]:
    """The cells of every slice, one after another."""
    own = [table for table in tables if table]
    cells = Cells(
        {name: join([table.axes[name] for table in own]) for name in own[0].axes},
        {name: np.concatenate([table.totals[name] for table in own]) for name in own[0].totals},
    )
    part = np.arange(len(own)).repeat([len(table.count) for table in own])
    block = positions(cells.axes["block"], range(BLOCKS)) if "block" in cells.axes else None
    return cells, Parts(len(own), part, cells.mass, cells.count, cells.square, block, lenient)


def _commonest(rows: Array, most: int) -> Array:
    """The positions of the classes that have enough rows to be tested alone."""
    order = np.argsort(-rows, kind="stable")[:most]
    return np.sort(order[rows[order] >= FEWEST_ROWS])


def band_edges(sides: Sequence[Run], bands: int) -> Array:
    """Scores that cut each class into equal shares, so that a rare one is cut finely too."""
    shares = np.arange(1, bands) / bands
    cuts = [run.side.holding(shares * run.side.total) for run in sides if len(run.score)]
    return np.unique(np.concatenate([np.zeros(0, sides[0].score.dtype), *cuts]))


def class_strata(subject: Classifier, most: int) -> tuple[Array, list[Label]]:
    """For each of a model's labels its stratum, and their names. Rare classes share the last."""
    own = subject.tallied
    if subject.setting.positive is not None:
        return np.arange(len(own.labels) + 1).clip(max=1), list(own.labels[:2])
    common = _commonest(own.row_counts.actual, most - 1)
    stratum = np.full(len(own.labels) + 1, len(common))
    stratum[common] = np.arange(len(common))
    rare = len(common) < int(np.count_nonzero(own.row_counts.actual))
    return stratum, [*(own.labels[at] for at in common.tolist()), *[None] * rare]


class _Banded:
    """Runs of scores as entries: a band of one run or, with clusters, a block within that."""

    def __init__(self, runs: Sequence[Run], edges: Array) -> None:
        sizes = [len(run.score) for run in runs]
        self._extras = extras = Extras.join([run.extras for run in runs], sizes)
        ends, self._size = np.cumsum([0, *sizes]), len(runs) // 2
        inner = [run.score.searchsorted(edges) for run in runs] + ends[:-1, None]
        starts = np.column_stack([ends[:-1], inner]).ravel()
        rows = np.diff(starts, append=ends[-1])
        cell, self._block = np.flatnonzero(rows), None
        self._starts, self._rows, self._entry = starts[cell], rows[cell], None
        if extras.block is not None:
            keys = (np.arange(len(cell)) * BLOCKS).repeat(self._rows) + extras.block
            rows = np.bincount(keys)
            used = np.flatnonzero(rows)
            self._rows, rows[used] = rows[used], np.arange(len(used))
            self._entry = rows[keys]
            cell, self._block = cell[used // BLOCKS], used % BLOCKS
        self.run, self.band = np.divmod(cell, len(edges) + 1)
        self._mass = self._total(extras.mass)

    def _total(self, values: Array | None) -> Array:
        if values is None:
            return self._rows.astype(np.float64)
        if self._entry is not None:
            return np.bincount(self._entry, values)
        return np.asarray(np.add.reduceat(values, self._starts, dtype=np.float64))

    def mean(self, values: Array) -> Array:
        return over(self._total(times(self._extras.mass, values)), self._mass)

    def parts(self, lenient: bool) -> Parts:
        count = square = self._mass
        if self._extras.weight is not None:
            count, square = self._total(self._extras.count), self._total(self._extras.square)
        return Parts(self._size, self.run >> 1, self._mass, count, square, self._block, lenient)


class Division:
    """Each row is in one of these slices."""

    def __init__(self, setting: Setting, summaries: Sequence[Summary]) -> None:
        self.setting, self.summaries = setting, summaries
        self._stacks: dict[int, tuple[Cells, Parts]] = {}
        self._sorted: dict[int, list[Run]] = {}

    def among(self, held: Array, test: Callable[[Division], Iterable[Trials]]) -> list[Trials]:
        """A test of only the slices that a mask holds, as if there were no others."""
        if held.sum() < 2:
            return []
        fewer = Division(self.setting, list(compress(self.summaries, held)))
        return [own.among(held) for own in test(fewer)]

    @property
    def _lenient(self) -> bool:
        return self.setting.layout.cluster_guessed

    @lazy
    def _readings(self) -> list[JoinedScores]:
        clustered = self.setting.layout.cluster is not None
        return [JoinedScores(own.ranks, clustered) for own in self.summaries if own.ranks]

    def _cells(self, subject: Subject) -> tuple[Cells, Parts]:
        if (model := subject.model) not in self._stacks:
            self._stacks[model] = _stacked(
                [own.cells[model] for own in self.summaries], self._lenient
            )
        return self._stacks[model]

    def _runs(self, model: int, column: int) -> list[Run]:
        """The positives and then the negatives of each slice in turn."""
        return [run for own in self._readings for run in own.sort(model, column, False)[0]]

    def lone_runs(self, subject: Classifier) -> list[Run]:
        """Those of a model with one score, which are sorted only once."""
        assert subject.ranked
        if subject.model not in self._sorted:
            self._sorted = {subject.model: self._runs(subject.model, subject.ranked.columns[0])}
        return self._sorted[subject.model]

    def answers(self, subject: Classifier) -> tuple[Parts, Array, Array]:
        """With each cell's truth and prediction as positions among the model's labels."""
        (cells, parts), answers = self._cells(subject), subject.output.answers
        pred, labels = cells.axes["pred"], subject.tallied.labels
        if answers is not None:
            pred = pred.renamed(answers[int(str(code))] for code in pred.labels)
        return parts, positions(cells.axes["truth"], labels), positions(pred, labels)

    def follows_truth(self, subject: Classifier) -> bool:
        """Whether each class lies in one slice. No scores could be right about such slices."""
        cells, parts = self._cells(subject)
        truth = cells.axes["truth"]
        spread = np.unique(parts.part * len(truth.labels) + truth.codes)
        return len(spread) == len(truth.labels) < subject.rows.summary.rows / FEWEST_ROWS

    def decisions(self, subject: Classifier, ordered: bool = False) -> Iterator[Trials]:
        parts, truth, pred = self.answers(subject)
        stratum, classes = class_strata(subject, _MOST_SUMS // parts.size)
        steps = abs(truth.astype(float) - pred).clip(max=len(subject.setting.classes) - 1)
        return faults.decision_trials(
            parts, stratum[truth], 1.0 * (truth != pred), classes, steps=steps if ordered else None
        )

    def tags(self, subject: Classifier) -> Iterator[Trials]:
        """Each label is a question with two classes."""
        cells, listed = _stacked([s.outcomes[subject.model] for s in self.summaries], self._lenient)
        clustered, names = self.setting.layout.cluster is not None, subject.setting.classes
        blocks = BLOCKS if clustered else 1
        most = max(MOST_SCORED, _MOST_SUMS // (4 * blocks * listed.size))
        common = _commonest(subject.per_label.row_counts.actual, most)
        if not len(common):
            return
        # Columns are tallied by number, and tags by name.
        tallied = range(len(names)) if subject.setting.layout.classes else names
        label = positions(cells.axes["label"], tallied)
        outcome = positions(cells.axes["outcome"], range(4))
        place = listed.part * blocks + (
            listed.block if clustered and listed.block is not None else 0
        )
        kept = np.isin(label, common) & (outcome > 0)
        keys = ((place * len(common) + common.searchsorted(label)) * 4 + outcome)[kept]

        def with_true_negatives(totals: Array) -> Array:
            table = np.bincount(keys, totals[kept], listed.size * blocks * len(common) * 4)
            table = table.reshape(-1, len(common), 4)
            rows = np.bincount(place, totals * (label == 0), len(table))
            table[..., 0] = np.maximum(0, rows[:, None] - table.sum(axis=2))
            return table.reshape(listed.size, blocks, -1, 4)

        count = with_true_negatives(cells.count)
        part, block, question, outcome = at = count.nonzero()
        mass, square = (with_true_negatives(totals)[at] for totals in (cells.mass, cells.square))
        parts = Parts(
            listed.size, part, mass, count[at], square, block if clustered else None, self._lenient
        )
        truth, wrong = question * 2 + (outcome >> 1), 1.0 * ((outcome >> 1) != (outcome & 1))
        # The errors of one row come together. Allow for as long a tail as a geometric count has.
        rows, whole = self._cells(subject)
        spoiled = whole.sums(whole.mass, positions(rows.axes["pred"], [True]) * 1.0)
        effect = (2 * over(parts.sums(mass, wrong), spoiled) - 1).clip(1, len(common))
        classes = [names[at] for at in common.repeat(2).tolist()]
        together = Clustering(effect, np.full(parts.size, np.inf))
        yield from faults.decision_trials(parts, truth, wrong, classes, len(common), together)

    def scores(self, subject: Classifier) -> Iterator[Trials]:
        """Of the positive class. Of many, each common one against the rest, and the likeliest."""
        assert subject.ranked
        setting, columns = self.setting, subject.ranked.columns
        if self.follows_truth(subject):
            return
        if setting.positive is not None:
            yield from self._column(subject, columns[0])
            return
        rows = dict(zip(subject.per_label.labels, subject.per_label.row_counts.actual, strict=True))
        sizes = np.array([rows[setting.columns[column]] for column in columns])
        common = [columns[at] for at in _commonest(sizes, MOST_SCORED).tolist()]
        found = [
            [own._replace(labels=[setting.columns[at]]) for own in self._column(subject, at)]
            for at in common
        ]
        yield from map(faults.surest, zip(*filter(None, found), strict=True))
        if subject.output.offers >= {"class scores", "probabilities"}:
            yield from (
                own._replace(fault="confidence") for own in self._column(subject, LIKELIEST)[1:]
            )

    def _column(self, subject: Classifier, column: int) -> Sequence[Trials]:
        assert subject.ranked
        known = np.array([own.has(subject.model, column) for own in self._readings])
        if not (len(known) and known.all()):
            return self.among(known, lambda fewer: fewer._column(subject, column))
        lone = self.setting.positive is not None
        whole = (subject.ranked.only if lone else subject.ranked.sorted(column)).runs
        runs = self.lone_runs(subject) if lone else self._runs(subject.model, column)
        runs = [run.as_probabilities() for run in runs] if subject.output.logits else runs
        # A reduced score stands for a range of them, which must be narrow beside a band.
        points = np.reshape([(run.limits and len(run.score)) or np.inf for run in runs], (-1, 2))
        bands = min(points.max(axis=1).min() / 4, subject.rows.summary.rows / _BAND_ROWS)
        banded = _Banded(runs, band_edges(whole, int(min(max(bands, 3), _MOST_BANDS))))
        parts, promise = banded.parts(self._lenient), None
        if "probabilities" in subject.output.offers:
            promise = banded.mean(np.concatenate([run.score for run in runs]))
        lost = self._lost_clustering(subject) if parts.block is None else None
        blur = (0.5 / points).sum(axis=1)
        return faults.score_trials(parts, banded.band, 1.0 - (banded.run & 1), promise, blur, lost)

    def _lost_clustering(self, subject: Classifier) -> Clustering | None:
        """For scores that were reduced: the most that clusters do to the truth or the answers."""
        if self.setting.layout.cluster is None:
            return None
        cells, parts = self._cells(subject)
        truth, pred = (parts.clustering(1.0 * cells.axes[name].codes) for name in ("truth", "pred"))
        assert truth and pred
        return truth._replace(effect=np.maximum(truth.effect, pred.effect))

    @lazy
    def _samples(self) -> list[ScoredRows | None]:
        return [own.sample or own.shown() for own in self._readings]

    @lazy
    def _sampled(self) -> tuple[Parts, ScoredRows]:
        """Rows of quantities. One of a sample weighs as much as the rows that it stands for."""
        samples = []
        for own, rows, summary in zip(self._readings, self._samples, self.summaries, strict=True):
            assert rows
            if not own.exact or len(rows) > _MOST_ROWS:
                if len(rows) > _MOST_ROWS:
                    places = np.arange(_MOST_ROWS) + np.random.default_rng(0).random(_MOST_ROWS)
                    rows = rows[(places * (len(rows) / _MOST_ROWS)).astype(np.intp)]
                count = times(np.ones(len(rows)), rows.extras.count)
                weight = times(count * (summary.rows / count.sum()), rows.extras.weight)
                rows = replace(rows, extras=rows.extras._replace(count=None, weight=weight))
            samples.append(rows)
        if any(own.extras.weight is not None for own in samples):
            for at, rows in enumerate(samples):
                weight = times(np.ones(len(rows)), rows.extras.weight)
                samples[at] = replace(rows, extras=rows.extras._replace(weight=weight))
        rows = ScoredRows.join(samples)
        return Parts.of(list(map(len, samples)), rows.extras, self._lenient), rows

    def quantities(self, subject: Subject) -> Iterable[Trials]:
        known = np.array(list(map(bool, self._samples)))
        if not (len(known) and known.all()):
            return self.among(known, lambda fewer: fewer.quantities(subject))
        parts, rows = self._sampled
        return faults.quantity_trials(parts, rows.truth, rows.score(subject.model))

    def grades(self, subject: Subject) -> Iterator[Trials]:
        """Only moments are tallied, and two values can stand for any three of those."""
        own = [sums for summary in self.summaries if (sums := summary.sums[subject.model])]
        at = own[0].names.index(GRADE.name)
        mass, mean, second, third = np.array(
            [
                (m.mass, m.mean[at], m.products[at, at], m.cubes[at])
                for m in (s.by_mass for s in own)
            ]
        ).T[..., None]
        lean = over(third, 2 * second)
        reach = np.sqrt(lean**2 + second / mass)
        ends = mean + lean + reach * [-1, 1]
        blocks = [sums.blocks[[0, at + 1]] for sums in own if sums.blocks is not None]
        held, total = np.swapaxes(blocks, 0, 1) if blocks else (mass, mass * mean)
        upper = over(total - held * ends[:, :1], 2 * reach)
        masses = np.stack([held - upper, upper], axis=2)
        part, block, end = entries = masses.nonzero()
        rows = np.array([summary.rows for summary in self.summaries]) / mass.ravel()
        square = weight = masses[entries]
        if squares := [sums.by_square.mass for sums in own if sums.by_square]:
            square = weight * (squares / mass.ravel())[part]
        parts = Parts(
            len(own),
            part,
            weight,
            weight * rows[part],
            square,
            block if blocks else None,
            self._lenient,
        )
        low, high = min(sums.low[at] for sums in own), max(sums.high[at] for sums in own)
        return faults.grade_trials(parts, ends[part, end], low, high)


def decides_apart(subject: Classifier) -> bool:
    """Whether a model's decisions can be at fault where its scores are not."""
    if subject.labelled is None or subject.output.threshold is not None:
        return False
    if subject.ranked is None or subject.setting.positive is None:
        return subject.ranked is None or subject.output.answers is None
    # Given decisions that lie on the scores' curve were made from them.
    counts, ranking = subject.tallied.counts, subject.ranked.only.ranking
    if not len(ranking.pos):
        return True
    hits, alarms = counts.hits[1], counts.predicted[1] - counts.hits[1]
    reach = max(ranking.pos.total / len(ranking.pos), 0.002 * ranking.pos.total)
    masses = np.array([hits - reach, hits + reach])
    fewest, most = ranking.neg.mass_at_least(ranking.pos.holding(masses))
    return bool(
        (masses[0] > 0 and alarms < fewest) or (masses[1] < counts.actual[1] and alarms > most)
    )
