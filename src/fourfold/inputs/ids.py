"""Ids that repeat, judged from a sample of them, and which column makes the clusters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fourfold.columns.coded import Coded
from fourfold.columns.containers import Column
from fourfold.columns.id_keys import MIX, row_keys
from fourfold.columns.indicators import is_sparse
from fourfold.columns.usual_names import IDS, called, kind_of, letters
from fourfold.inputs.batches import Loaded, Roles, Stream
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.rows.batch import COUNT, TRUTH, Role

FILE = Role("id")
"""The file that each row is in, if there are several."""
MOST_RUNS = 50
BEYOND_CHANCE = 10
"""How many ids, or changes of the truth from row to row, are too many to agree by chance."""
_KEPT = 1 << 14  # rows
_ALL = 2**64 - 1
_LEADING = 512  # rows of a run
_SMALL_BATCH = 1000  # rows, in which ids may just not have repeated yet


@dataclass(frozen=True)
class IdSample:
    """All rows of the ids whose hashes are lowest, in their order. Its size is bounded."""

    ids: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    beside: Mapping[Role, Array] = field(default_factory=dict)
    """Keys for other columns of those rows."""
    limit: int = _ALL
    """The highest hash that is kept."""
    examples: frozenset[int] = frozenset()
    """Two different ids, kept or not, if there are two."""
    are_integers: bool = True

    @classmethod
    def of(cls, keys: Array, columns: Mapping[Role, Column | None]) -> IdSample:
        """`keys` are as `id_keys` gives them."""
        integers, hashes = keys.dtype.kind == "i", keys.view(np.uint64) * MIX
        hashes += MIX
        limit = _ALL >> (len(keys) // (2 * _KEPT)).bit_length()
        kept = np.flatnonzero(hashes <= np.uint64(limit))
        kept = kept if integers else kept[keys[kept] != 0]
        known = keys[kept]
        if not (len(known) and np.ptp(known)):
            known = keys if integers else keys[keys != 0]
        dense = {role: c for role, c in columns.items() if not (c is None or is_sparse(c))}
        beside = {role: row_keys(column[kept]) for role, column in dense.items()}
        examples = frozenset([int(known.min()), int(known.max())] if len(known) else [])
        return cls() | cls(hashes[kept], beside, limit, examples, integers)

    @classmethod
    def in_batch(cls, batch: Loaded, role: Role, *others: Role) -> IdSample:
        keys = batch.columns[role]
        assert isinstance(keys, np.ndarray)
        return cls.of(keys, {r: batch.columns.get(r) for r in (TRUTH, FILE, *others)})

    def __or__(self, later: IdSample) -> IdSample:
        ids, limit = np.concatenate([self.ids, later.ids]), min(self.limit, later.limit)
        while len(kept := np.flatnonzero(ids <= np.uint64(limit))) > _KEPT and limit:
            limit //= 2
        beside = {
            role: np.concatenate([x.beside[role] for x in (self, later) if role in x.beside])[kept]
            for role in {**self.beside, **later.beside}
        }
        examples = frozenset(sorted(self.examples | later.examples)[:2])
        return IdSample(ids[kept], beside, limit, examples, self.are_integers & later.are_integers)

    @lazy
    def distinct(self) -> int:
        return int(np.count_nonzero(np.diff(np.sort(self.ids)))) + bool(len(self.ids))

    def levels(self, role: Role) -> int:
        """How many distinct values another column has in these rows; 0 if it was not read."""
        return len(np.unique(self.beside.get(role, ())))

    @property
    def mostly_repeat(self) -> bool:
        return self.distinct <= 0.7 * len(self.ids)

    def within_each(self, role: Role) -> IdSample:
        """With ids told apart by the values of another column."""
        return (
            replace(self, ids=self.ids + self.beside[role] * MIX) if role in self.beside else self
        )

    def same_cases(self, least: float = 0) -> bool:
        """Whether ids come again with their truth, where chance would part `least` pairs."""
        if self.distinct == len(self.ids) or TRUTH not in self.beside:
            return self.distinct < len(self.ids) and not least
        order = self.ids.argsort(kind="stable")
        truth, again = self.beside[TRUTH][order], np.flatnonzero(np.diff(self.ids[order]) == 0)
        shares = np.unique(truth, return_counts=True)[1] / len(truth)
        parted = len(again) * (1 - shares @ shares)
        return bool(parted >= least and (truth[again] != truth[again + 1]).sum() <= parted / 10)

    def in_step(self, role: Role) -> bool:
        """Whether the two commonest values of a column hold nearly the same ids, each as often."""
        values, sizes = np.unique(keys := self.beside[role], return_counts=True)
        if not 1 < len(values) <= MOST_RUNS:
            return False
        ids, commonest = np.unique(self.ids, return_inverse=True)[1], values[sizes.argsort()[-2:]]
        second, first = (np.bincount(ids[keys == x], minlength=len(ids)) for x in commonest)
        shared = (first == second)[second > 0]
        return bool(shared.mean() >= 0.9 and shared.sum() > max(1, self.distinct / 2))

    def repeat_across(self, role: Role) -> bool:
        """Whether ids come again under the same value of a column far less than by chance."""
        anywhere, within = (len(x.ids) - x.distinct for x in (self, self.within_each(role)))
        return anywhere > 4 * self.levels(role) * (within + 2)

    def has_parts(self, name: str) -> bool:
        """Whether many cases each come again under the few values of another id."""
        role = Role("id", name)
        crossed = role in self.beside and self.same_cases(3) and self.in_step(role)
        return crossed and self.levels(role) < self.distinct

    def are_clusters(self, name: str) -> bool:
        """Cases that are numbered anew in each file are not, nor are a few codes for the truth."""
        if self.limit < _ALL and self.distinct < _KEPT // 16:  # so few that hardly any were kept
            return len(self.examples) > 1
        sample = (
            self.within_each(FILE) if kind_of(name) == "case" and not self.same_cases(3) else self
        )
        return len(self.examples) > 1 and sample.distinct < len(self.ids)

    @property
    def mirror_truth(self) -> bool:
        """Whether there is one id for each truth."""
        return 1 < self.levels(TRUTH) == self.distinct == self.within_each(TRUTH).distinct

    def are_ids(self, name: str, of_classes: bool) -> bool:
        """A row's number counts only if the truths bear it out, and a code for the truth never."""
        if kind_of(name) == "other id":
            return self.distinct > MOST_RUNS or not self.mirror_truth
        if kind_of(name) != "maybe case":
            return True
        if not (self.mostly_repeat and self.same_cases(3)) or (of_classes and self.mirror_truth):
            return False
        firsts = np.sort(np.unique(self.ids, return_index=True)[1])
        return not (self.are_integers and is_designed(self.beside[TRUTH][firsts]))


def is_designed(truths: Array) -> bool:
    """Whether other cases could well have these truths in this order: few, sorted or periodic."""
    distinct, blocks = len(np.unique(truths)), 1 + np.count_nonzero(np.diff(truths))
    periodic = truths.tobytes().find(truths[: len(truths) // 2].tobytes(), 1) > 0
    surprises = distinct if 2 * distinct > len(truths) else blocks - distinct
    return periodic or bool(surprises < BEYOND_CHANCE)


def _starts(keys: Array) -> Array:
    """The first rows of each of the first two keys."""
    both = keys[0], keys[(keys != keys[0]).argmax()]
    return np.union1d(*(np.flatnonzero(keys == key)[:_LEADING] for key in both))


@dataclass(frozen=True)
class RunStarts:
    """The first truths under the first two values of a column that may name runs."""

    keys: Array
    truths: Array

    @classmethod
    def of(cls, column: Column, truth: Column) -> RunStarts:
        rows = _starts(column.codes if isinstance(column, Coded) else column)
        return cls(row_keys(column[rows]), row_keys(truth[rows]))

    def __or__(self, later: RunStarts) -> RunStarts:
        rows = _starts(keys := np.r_[self.keys, later.keys])
        return RunStarts(keys[rows], np.r_[self.truths, later.truths][rows])

    @property
    def agree(self) -> bool:
        """Whether both runs start with the same truths, in an order unlikely by chance."""
        is_first = self.keys == self.keys[:1]
        one, other = self.truths[is_first], self.truths[~is_first]
        shared = one[: len(other)]
        return np.array_equal(shared, other[: len(one)]) and not is_designed(shared)


def cluster_column(
    ids: Mapping[str, IdSample], roles: Roles, stream: Stream | None, of_classes: bool
) -> str | None:
    """The id that repeats; of several, the one that may hold the others, as a patient does scans.

    A stream cannot wait to see one repeat, so the report drops its clusters if none has. A count
    repeats a subject, but not the number of a line.
    """
    if not roles.finds_clusters:
        return None
    if stream and (earlier := stream.layout):
        known = earlier.cluster_guessed and earlier.cluster in roles.available
        return earlier.cluster if known else None
    names = [n for n in called(ids, *IDS, "maybe case") if ids[n].are_ids(n, of_classes)]
    # Beside the id of a question, a `sample_id` may only number its samples.
    names.sort(key=lambda name: letters(name) == "sampleid")
    names += [name for name in ids if name == roles.case_id or ", " in name]  # of several columns
    parts = {part for name in names if ", " in name for part in name.split(", ")}
    if not any(kind_of(part) == "draw" for part in parts):
        names = [name for name in names if name not in parts]
    # Nor does a `frame_id` that numbers the same parts of every case hold any of them.
    counters = [n for n in called(names, "other id") if any(x.has_parts(n) for x in ids.values())]
    repeating = [name for name in names if name not in counters and ids[name].are_clusters(name)]
    counted = COUNT in roles.given
    for name in (name for name in names if ids[name].examples):
        if kind_of(name) == "subject":
            repeating += [name] * bool(stream or counted)
        elif stream and not counted and len(ids[name].ids) <= _SMALL_BATCH:
            repeating.append(name)
    return next(iter(repeating), None)
