"""Repeated ids: rows that belong together, or several runs on the same cases.

Memory stays constant, since only the ids whose hashes are lowest are kept, each with all its rows.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import length_hint, or_
from typing import Any, NamedTuple

import numpy as np

from fourfold.columns.coded import Coded
from fourfold.columns.containers import Column, library, read
from fourfold.columns.usual_names import called, kind_of
from fourfold.errors import ON_COMMAND_LINE, InputError, option, quoted
from fourfold.inputs.batches import Roles
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.rows.batch import TRUTH, Role
from fourfold.sources.source import Batch, Source, Wanted

FEWEST_CLUSTERS = 20
FILE = "\0file"
"""No column has this name."""
_KEPT = 1 << 14  # rows
_CACHED = 1 << 15  # rows, whose hashes stay in the processor's cache
_ALL = 2**64 - 1
_MIX = np.uint64(0x9E3779B97F4A7C15)
_MOST_RUNS = 20  # in a column that has no usual name for them


def _text_keys(data: Array, ends: Array) -> Array:
    """A hash of each piece of some bytes, taken eight at a time."""
    starts, sizes = ends[:-1].astype(np.int64), np.diff(ends).astype(np.int64)
    padded = np.concatenate([data[: ends[-1]], np.zeros(8, np.uint8)])
    words: Array = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    masks = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
    keys = sizes.astype(np.uint64)
    for at in range(0, int(sizes.max(initial=0)), 8):
        live = slice(None) if (shortest := sizes.min()) > at else np.flatnonzero(sizes > at)
        mixed = words[at:][starts[live]]
        if shortest < at + 8:
            mixed &= masks.take(sizes[live] - at, mode="clip")
        mixed ^= keys[live]
        mixed *= _MIX
        keys[live] = mixed ^ (mixed >> np.uint64(29))
    return keys


def _label_keys(labels: Sequence[object]) -> Array:
    texts = [b"" if x is None else str(x).removesuffix(".0").encode() for x in labels]
    return _text_keys(np.frombuffer(b"".join(texts), np.uint8), np.cumsum([0, *map(len, texts)]))


def keys_of(column: Column) -> Array:
    """A number for each row, equal where the rows are."""
    if isinstance(column, Coded):
        keys: Array = _label_keys(column.labels)[column.codes]
    else:
        keys = (column.astype(np.float64) + 0.0).view(np.uint64)
    return keys if keys.ndim == 1 else keys @ np.full(keys.shape[1], _MIX).cumprod()


def id_keys(value: Any, name: str) -> Array:
    """Whole numbers as they are, and other ids as unsigned hashes, with 0 for a missing one."""
    if library(value) == "pandas" and hasattr(value.array, "__arrow_array__"):
        value = value.array.__arrow_array__()
    kind = str(getattr(value, "type", ""))
    if kind in ("string", "large_string"):  # coding millions of different texts takes seconds
        parts = [np.empty(0, np.uint64)]
        chunks = getattr(value, "chunks", [value])
        for chunk in (c[at : at + _CACHED] for c in chunks for at in range(0, len(c), _CACHED)):
            _, ends, data = chunk.buffers()
            ends = np.frombuffer(ends, "i4" if kind == "string" else "i8")[chunk.offset :]
            text = np.frombuffer(data or b"", np.uint8)[ends[0] :]
            parts.append(_text_keys(text, ends[: len(chunk) + 1] - ends[0]))
        return np.concatenate(parts)
    try:
        column = read(value, name)
    except InputError:  # whatever it holds, it is no id
        return np.zeros(length_hint(value), np.uint64)
    if isinstance(column, Coded) or column.ndim > 1:
        return keys_of(column)
    if column.dtype.kind == "f":
        return np.where(np.isnan(column), np.uint64(0), keys_of(column) + np.uint64(1))
    return column.astype(np.int64, copy=False)


def file_keys(files: Sequence[tuple[str, int]]) -> Array:
    names = np.array([zlib.crc32(name.encode(errors="replace")) for name, _ in files], np.uint32)
    return np.repeat(names, [rows for _, rows in files])


def _ranks(keys: Array) -> Array:
    return np.unique(keys, return_inverse=True)[1]


@dataclass(frozen=True)
class Sightings:
    """The rows of some of a column's ids, in the order in which they came."""

    limit: int = _ALL
    ids: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    beside: Mapping[str, Array] = field(default_factory=dict)
    """Keys for the other columns of those rows: the truth under "", and the `FILE`."""
    some: frozenset[int] = frozenset()
    """Enough different ids to know whether they could be clusters."""
    numbered: bool = True

    def _within(self, limit: int) -> Sightings:
        kept = np.flatnonzero(self.ids <= np.uint64(limit))[: None if limit else _KEPT]
        beside = {name: keys[kept] for name, keys in self.beside.items()}
        own = replace(self, limit=limit, ids=self.ids[kept], beside=beside)
        return own if len(kept) <= _KEPT else own._within(limit // 2)

    def __or__(self, later: Sightings) -> Sightings:
        beside = {
            name: np.concatenate([own.beside[name] for own in (self, later) if name in own.beside])
            for name in {**self.beside, **later.beside}
        }
        ids, numbered = np.concatenate([self.ids, later.ids]), self.numbered and later.numbered
        some = self.some if len(self.some) >= FEWEST_CLUSTERS else self.some | later.some
        return Sightings(0, ids, beside, some, numbered)._within(min(self.limit, later.limit))

    def with_rows(self, keys: Array, beside: Mapping[str, Column]) -> Sightings:
        numbered = keys.dtype.kind == "i"
        ids = keys.view(np.uint64) * _MIX
        limit = min(self.limit, _ALL >> (len(keys) // (2 * _KEPT)).bit_length())
        kept = np.flatnonzero(ids <= np.uint64(limit))
        kept = kept if numbered else kept[keys[kept] != 0]
        found = {name: keys_of(column[kept]) for name, column in beside.items()}
        probe = keys[:: len(keys) // 4096 + 1] if len(self.some) < FEWEST_CLUSTERS else keys[:0]
        some = frozenset(np.unique(probe)[: FEWEST_CLUSTERS + 1].tolist())
        return self | Sightings(limit, ids[kept], found, some, numbered)

    @lazy
    def _pairs(self) -> tuple[Array, Array]:
        """Each row whose id has come before, and the last such row before it."""
        if np.diff(np.sort(self.ids)).all():
            return np.empty(0, int), np.empty(0, int)
        order = self.ids.argsort(kind="stable")
        again = np.flatnonzero(np.diff(self.ids[order]) == 0)
        return order[again + 1], order[again]

    def _agree(self, later: Array, before: Array, least: float = 0) -> bool:
        """Whether these rows share their truth, where chance would part at least `least` pairs."""
        if "" not in self.beside or not len(later):
            return bool(len(later))
        truth = self.beside[""]
        shares = np.unique(truth, return_counts=True)[1] / len(truth)
        parted = len(later) * (1 - shares @ shares)
        return bool(parted >= least and (truth[later] != truth[before]).sum() <= parted / 10)

    @property
    def same_cases(self) -> bool:
        return self._agree(*self._pairs)

    def repeat(self, column: str) -> bool:
        """Whether many ids do. Those that only restart in each file, on other cases, do not."""
        later, before = self._pairs
        if self.limit < _ALL and len(self.ids) - len(later) < _KEPT // 16:
            return bool(self.some - {0})  # so few ids that hardly any were kept
        if FILE in self.beside and kind_of(column) != "subject":
            across = self.beside[FILE][later] != self.beside[FILE][before]
            if "" not in self.beside or not self._agree(later[across], before[across], 3):
                later = later[~across]
        return len(later) >= FEWEST_CLUSTERS

    def runs_by(self, part: Array) -> bool:
        """Whether two parts or more hold nearly the same ids, each as often."""
        if not len(part):
            return False
        ids, parts = _ranks(self.ids), _ranks(part)
        cells, times = np.unique(ids * (parts.max() + 1) + parts, return_counts=True)
        owner, within = np.divmod(cells, parts.max() + 1)
        matched = np.unique(owner[1:][(np.diff(owner) == 0) & (np.diff(times) == 0)])
        sizes = np.sort(np.bincount(within))
        return len(sizes) > 1 and bool(len(matched) >= max(2, 0.9 * sizes[-2]))

    @property
    def once_in_each_file(self) -> bool:
        files = _ranks(self.beside.get(FILE, self.ids[:0]))
        cells = np.unique(_ranks(self.ids)[: len(files)] * len(files) + files)
        return len(cells) == len(self.ids) == len(np.unique(self.ids)) * len(np.unique(files))

    def stacked(self) -> bool:
        """Whether the ids run through and then start again, with too much in common for chance."""
        later, before = self._pairs
        if not self._agree(later, before, 3):
            return False
        if FILE in self.beside and self.runs_by(self.beside[FILE]):
            return "" in self.beside or not self.numbered or self.once_in_each_file
        turn = np.zeros(len(self.ids), int)
        for row, earlier in zip(later.tolist(), before.tolist(), strict=True):
            turn[row] = turn[earlier] + 1
        return "" in self.beside and bool((np.diff(turn) >= 0).all()) and self.runs_by(turn)


class Repeats(NamedTuple):
    """What an id column's repeats call for."""

    column: str
    clusters: bool
    """Whether there are enough different ids."""
    numbered: bool


def repeats_in(seen: Mapping[str, Sightings]) -> Repeats | None:
    """Of the columns that repeat, the last that can be clusters: a patient holds many images."""
    found = [
        Repeats(name, len(own.some) >= FEWEST_CLUSTERS, own.numbered)
        for name, own in seen.items()
        if own.repeat(name)
    ]
    return max(reversed(found), key=lambda own: own.clusters, default=None)


def _sighted(column: str, beside: Mapping[str, str], batches: Iterable[Batch]) -> Sightings:
    seen = Sightings()
    for batch in batches:
        others = {key: read(batch.columns[name], name) for key, name in beside.items()}
        seen = seen.with_rows(id_keys(batch.columns[column], column), others)
    return seen


def _could_name_runs(values: Any, name: str) -> bool:
    column = read(values, name)
    labels = column.used() if isinstance(column, Coded) else [0]
    return len(labels) <= _MOST_RUNS and all(isinstance(label, str) for label in labels)


def is_doubtful_id(column: str, roles: Roles) -> bool:
    """Whether a column is read only to see if each model or file has the same cases."""
    return kind_of(column) == "maybe case" and column != roles.case_id


def refuse_runs(source: Source, roles: Roles, column: str, ids: Sightings) -> None:
    """Refuse several models' rows on the same cases, once ids have repeated with their truth."""
    used = {n for role, own in roles.given.items() if role.part != "by" for n in own.columns}
    free = [name for name in source.columns if name not in used]
    named, draws = called(free, "model", "run"), called(free, "draw")
    # Beside grades, a truth that is not scored still shows whether the cases are the same.
    truths = [] if TRUTH in roles.given else called(free, "truth", "either", "maybe truth")
    beside = {"": truths[0]} if truths and source.sample(truths[:1]) else {}
    doubtful, unproven = is_doubtful_id(column, roles), not (beside or TRUTH in roles.given)
    # A patient's rows differ in many ways, and bare numbers restart, so any column will not do.
    telling = not (doubtful or kind_of(column) == "subject" or (unproven and ids.numbered))
    unknown = source.sample([name for name in free if telling and not kind_of(name)][:200])
    texts = [name for name, values in unknown.items() if _could_name_runs(values, name)]
    suspects, by = (*named, *draws, *texts), None
    if beside := beside | {name: name for name in suspects}:
        wanted = Wanted(keys=tuple(beside.values()), ids=(column,))
        seen = source.fold(wanted, partial(_sighted, column, beside), partial(reduce, or_))
        if not seen.same_cases:
            return
        by = next((name for name in suspects if seen.runs_by(seen.beside[name])), None)
    stacked = ids.stacked() and (ids.once_in_each_file or not doubtful)
    if by in draws or Role("by", by or "") in roles.given or not (by or stacked):
        return
    if unproven and not (by or roles.finds_clusters):
        return
    on = f" and {option('on', column)}" if doubtful else ""
    off = option("cluster", "none" if ON_COMMAND_LINE.get() else False)
    other = f" If they are other cases, pass {off}." if unproven and not by else ""
    command = "fourfold compare" if ON_COMMAND_LINE.get() else "fourfold.compare"
    where = f"under each value of {quoted(by)}" if by else "more than once"
    raise InputError(
        f"The same cases, by {quoted(column)}, come {where}, so these rows look like several "
        f"runs and not one model. Pass {option('model', by or 'COLUMN')}{on} if a column names "
        f"the runs, or give `{command}` a file for each. If they are repeats of one model, pass "
        f"{option('cluster', column)}.{other}"
    )
