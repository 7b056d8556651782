"""The metrics of rankings: a value for each query, as trec_eval defines it, and then their mean.

Where items are tied, each value is its expectation over their orders (McSherry and Najork, 2008).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fourfold.formulas.declaration import safe_divide
from fourfold.formulas.terms import MeanMetric, PerRow
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.lists import sorted_lists
from fourfold.kernels.segments import dense_index, offsets_of, slice_codes

ANY_DEPTH = 2**31 - 1
SHUFFLED = " shuffled"
"""Ends the name of a value for the same items in random order."""


def _running(terms: Array) -> Array:
    """The sum of the first n terms, for each n from 0."""
    return np.concatenate([[0], np.cumsum(terms)])


@dataclass(frozen=True)
class Ranked:
    """Where the relevant items stand: the blocks of tied items that hold any, from the top."""

    wanted: Array
    """How many items are relevant to each query. The next five have a number for each block."""
    query: Array
    above: Array
    """How many items come before it."""
    size: Array
    relevant: Array
    gain: Array
    depth: int = ANY_DEPTH

    @classmethod
    def ideal(cls, queries: int, query: Array, gain: Array) -> Ranked:
        """The best order of all relevant items."""
        offsets = offsets_of(wanted := np.bincount(query, minlength=queries))
        gain = -sorted_lists(-gain[query.argsort(kind="stable")], offsets)
        query, ones = slice_codes(offsets), np.ones_like(query)
        return cls(wanted, query, np.arange(len(query)) - offsets[query], ones, ones, gain)

    def placed(self, query: Array, above: Array, size: Array, gain: Array) -> Ranked:
        """Another order for the same queries, from where it has each relevant item."""
        order = (keys := query << 31 | above).argsort(kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        first, relevant = order[starts], np.diff(starts, append=len(order))
        gains = np.add.reduceat(gain[order], starts)
        return Ranked(self.wanted, query[first], above[first], size[first], relevant, gains)

    def shuffled(self, items: Array) -> Ranked:
        """With all of each query's items tied."""
        some = np.flatnonzero(relevant := self.total(self.relevant).astype(int))
        blocks = 0 * some, items[some], relevant[some], self.total(self.gain)[some]
        return Ranked(self.wanted, some, *blocks)

    def top(self, depth: int) -> Ranked:
        if depth >= len(self._ranks):
            return self
        blocks = self.query, self.above, self.size, self.relevant, self.gain
        kept = np.flatnonzero(self.above < depth)
        query, above, size, relevant, gain = (column[kept] for column in blocks)
        return Ranked(self.wanted, query, above, size, relevant, gain, depth)

    @lazy
    def _ranks(self) -> Array:
        return np.arange(1, (self.above + self.size).max(initial=0) + 1)

    def total(self, by_block: Array) -> Array:
        return np.bincount(self.query, by_block, len(self.wanted))

    def _mean_over_ranks(self, power: int, base: Array) -> Array:
        """For each block, the mean over its ranks of a weight, which is 0 past the depth."""
        sums = _running(base[: self.depth] ** float(power))
        ends = (sums.take(ranks, mode="clip") for ranks in (self.above + self.size, self.above))
        return np.asarray(np.subtract(*ends) / self.size)

    @lazy
    def dcg(self) -> Array:
        return self.total(self.gain * self._mean_over_ranks(-1, np.log2(1 + self._ranks)))

    @lazy
    def hits(self) -> Array:
        return self.total(self.relevant * self._mean_over_ranks(0, self._ranks))

    @lazy
    def precisions(self) -> Array:
        """The sum of the precisions at the relevant items."""
        earlier = offsets_of(self.total(self.relevant).astype(int))[self.query]
        # The relevant items down to one of them rise in step with its rank within the block.
        slope = safe_divide(self.relevant - 1, self.size - 1)
        intercept = offsets_of(self.relevant)[:-1] - earlier + 1 - slope * (self.above + 1)
        precision = intercept * self._mean_over_ranks(-1, self._ranks)
        precision += slope * self._mean_over_ranks(0, self._ranks)
        return self.total(self.relevant * precision)

    def first_hit(self, power: int) -> Array:
        """A power of the first relevant item's rank, or 0 if that is past the depth."""
        tops = np.flatnonzero(np.diff(self.query, prepend=-1))
        base = len(self._ranks) + 1  # Blocks that are alike are worked out once.
        shapes, shape = dense_index(self.size[tops] * base + self.relevant[tops], base * base)
        kinds, kind = dense_index(shape * base + self.above[tops], len(shapes) * base)
        above, (size, relevant) = kinds % base, np.divmod(shapes[kinds // base], base)
        offsets = offsets_of(np.minimum(size - relevant + 1, self.depth - above))
        at, log_factorial = slice_codes(offsets), _running(np.log(self._ranks))
        n, r, misses = size[at], relevant[at], np.arange(offsets[-1]) - offsets[at]
        # The number of misses before a hit is negative hypergeometric.
        logs = log_factorial[n - misses - 1] - log_factorial[n - misses - r]
        probability = r * np.exp(logs + log_factorial[n - r] - log_factorial[n])
        means = np.bincount(at, probability * (above[at] + misses + 1.0) ** power, len(kinds))
        # A certain hit must be exactly 1, to count as one.
        return np.bincount(self.query[tops], means.round(12)[kind], len(self.wanted))


_MEASURES: dict[str, Callable[[Ranked, Ranked, int], Array]] = {
    "ndcg": lambda top, ideal, depth: safe_divide(top.dcg, ideal.top(depth).dcg),
    "mrr": lambda top, *_: top.first_hit(-1),
    "map": lambda top, *_: safe_divide(top.precisions, top.wanted),
    "precision": lambda top, _, depth: top.hits / depth,
    "recall": lambda top, *_: safe_divide(top.hits, top.wanted),
    "hit": lambda top, *_: top.first_hit(0),
}
STEMS = tuple(_MEASURES)
_WORDS = {
    "ndcg": (
        "nDCG",
        "How close {} come to the best order of all judged items.",
        "sum of relevance / log2(1 + rank), divided by the same for the best order",
        "People read from the top, and some items are more relevant than others.",
        "An item that nobody judged counts as not relevant.",
    ),
    "mrr": (
        "MRR",
        "How soon the first relevant item comes among {}.",
        "1 / rank of the first relevant item, or 0 if there is none",
        "One good result is all that a query needs.",
        "It ignores every relevant item after the first.",
    ),
    "map": (
        "MAP",
        "How early all the relevant items come among {}.",
        "sum of the precision at each relevant item, divided by all relevant items",
        "Every relevant item matters, and all of them alike.",
        "It ignores grades of relevance.",
    ),
    "precision": (
        "Precision",
        "The share of {} that are relevant.",
        "relevant items down to the depth / depth",
        "A fixed number of items is shown or reviewed.",
        "A query with few relevant items cannot reach 100%.",
    ),
    "recall": (
        "Recall",
        "The share of the relevant items that are among {}.",
        "relevant items down to the depth / all relevant items",
        "A later stage, such as a reranker or a language model, reads all that is retrieved.",
        "It ignores the order, and knows only the items that were judged.",
    ),
    "hit": (
        "Hit rate",
        "The share of queries with a relevant item among {}.",
        "1 if a relevant item comes down to the depth, else 0",
        "One relevant item anywhere in a short list is enough.",
        "With many relevant items, any order scores well.",
    ),
}


@dataclass(frozen=True, kw_only=True)
class QueryMetric(MeanMetric):
    """Its baseline is tallied beside it, from the same items in random order."""

    stem: str
    depth: int

    def by_query(self, run: Ranked, ideal: Ranked) -> Array:
        return _MEASURES[self.stem](run.top(self.depth), ideal, self.depth)


def at_depth(stem: str, depth: float = ANY_DEPTH) -> QueryMetric:
    title, meaning, formula, use, misleads = _WORDS[stem]
    suffix = "" if depth == ANY_DEPTH else f"@{depth:.0f}"
    name = stem + suffix
    return QueryMetric(
        lambda means: means[name],
        name=name,
        title=title + suffix,
        meaning=meaning.format(f"the top {depth:,.0f} results" if suffix else "the results"),
        needs=("queries",),
        rate=stem in ("precision", "recall", "hit"),
        averages=PerRow(name, worst=lambda means, seen: 1.0),
        constant_loss=PerRow(name + SHUFFLED),
        baseline=lambda means: means[name + SHUFFLED],
        formula=f"mean over queries of: {formula}",
        use=use,
        misleads=misleads,
        remake=partial(at_depth, stem, depth),
        depth=int(depth),
        stem=stem,
    )


ndcg, mrr, map = at_depth("ndcg"), at_depth("mrr"), at_depth("map")
