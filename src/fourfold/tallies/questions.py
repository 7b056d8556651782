"""Questions: in each slice, exactly how many samples each question has, and how many passed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import offsets_of
from fourfold.tallies.extras import Extras, Recoding, Segmented


class Questions(NamedTuple):
    """An entry for each pair of a slice and a question, listed slice by slice."""

    slices: Array
    keys: Array
    """Of the questions' ids."""
    clusters: Array
    """Their codes. A question whose samples span several periods belongs to the first."""
    counts: Array
    """A row of samples, and then a row of passes for each model."""

    def _picked(self, entries: Array) -> Questions:
        return Questions(*(column.take(entries, -1) for column in self))

    def _runs_added(self) -> Questions:
        changes = (self.keys[1:] != self.keys[:-1]) | (self.slices[1:] != self.slices[:-1])
        if changes.all():
            return self
        starts = np.concatenate([[0], np.flatnonzero(changes) + 1])
        return Questions(
            self.slices[starts],
            self.keys[starts],
            np.minimum.reduceat(self.clusters, starts),
            np.add.reduceat(self.counts, starts, -1),
        )

    def summed(self) -> Questions:
        """From entries in any order. Samples mostly come together, which leaves little to sort."""
        together = np.count_nonzero(self.keys[1:] == self.keys[:-1]) > len(self.keys) / 4
        runs = self._runs_added() if together else self
        order = runs.keys.argsort()
        if runs.slices.any():
            order = order[runs.slices[order].argsort(kind="stable")]
        return runs._picked(order)._runs_added()

    @classmethod
    def merge(cls, parts: Sequence[Questions], recodings: Sequence[Recoding]) -> Questions:
        recoded = (
            (to.slices[part.slices], part.keys, to.of_clusters(part.clusters), part.counts)
            for part, to in zip(parts, recodings, strict=True)
        )
        return cls(*(np.concatenate(column, -1) for column in zip(*recoded, strict=True))).summed()

    def taken(self, slices: Array) -> Questions:
        """Some of the slices, by their rising positions, numbered anew."""
        kept = self._picked(np.flatnonzero(np.isin(self.slices, slices)))
        return kept._replace(slices=slices.searchsorted(kept.slices))

    @property
    def samples(self) -> Array:
        return np.asarray(self.counts[0])

    @property
    def segmented(self) -> Segmented:
        """The questions as rows."""
        return Segmented(Extras(cluster=self.clusters), offsets_of(np.bincount(self.slices)))
