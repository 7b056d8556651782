"""Seasonal differences of many series, whose rows may alternate but come in time order."""

from __future__ import annotations

import numpy as np

from fourfold.kernels.arrays import Array, plain
from fourfold.kernels.compiler import Loop

TIME, STEP, LATEST, PAIRS, ABSOLUTE, SQUARED, SEASON = range(7)
"""The columns of a series' state: its last time, that as a step from its first, and its latest
value; then the number of seasonal differences and their sums. From `SEASON` on follows the latest
value in each phase of the season, and then the step of each."""

_MOST_INTERPRETED = 1 << 16  # rows, which take as long as loading Numba does


def _scan(
    series: Array,
    offsets: Array,
    times: Array,
    values: Array,
    step: float,
    cutoffs: Array,
    stops: Array,
    out_next: Array,
    out_states: Array,
    out_saved: Array,
) -> tuple[float, int]:
    season, shortest = (out_states.shape[1] - SEASON) // 2, np.inf
    for run in range(series.size):
        at = series[run]
        if at < 0:
            continue
        state = out_states[at]
        last, position, latest = state[TIME], state[STEP], state[LATEST]
        pairs, absolute, squared = state[PAIRS], state[ABSOLUTE], state[SQUARED]
        phase, cutoff = int(position) % season, cutoffs[out_next[at]]
        for row in range(offsets[run], offsets[run + 1]):
            time, value = np.float64(times[np.uint64(row)]), values[np.uint64(row)]
            while time > cutoff and out_next[at] < stops[at]:
                head = last, position, latest, pairs, absolute, squared
                for k in range(state.size):
                    out_saved[out_next[at], k] = head[k] if k < SEASON else state[k]
                out_next[at] += 1
                cutoff = cutoffs[out_next[at]]
            gap, last = time - last, time
            if not gap > 0:
                return shortest, row
            shortest, position, phase = min(shortest, gap), position + 1, phase + 1
            if gap != step and gap < np.inf:
                position += max(np.rint(gap / step) - 1, 0.0)
                phase = int(position % season)
            phase, place = phase * (phase < season), np.uint64(SEASON + phase * (phase < season))
            if value == value:
                if state[place + np.uint64(season)] == position - season:
                    change = value - state[place]
                    pairs, absolute = pairs + 1, absolute + abs(change)
                    squared += change * change
                state[place], state[place + np.uint64(season)], latest = value, position, value
        state[TIME], state[STEP], state[LATEST] = last, position, latest
        state[PAIRS], state[ABSOLUTE], state[SQUARED] = pairs, absolute, squared
    return shortest, -1


_compiled = Loop(_scan)


class SeasonalScan:
    """Keeps a state per series, and saves it as each of that series' cutoffs is passed.

    `cutoffs` are listed series by series and rise within each, which `offsets` tell apart.
    """

    def __init__(self, cutoffs: Array, offsets: Array, step: float, season: int) -> None:
        self._step, self._offsets, self._next = step, offsets, offsets[:-1].copy()
        self._cutoffs = np.append(cutoffs, np.inf)
        blank = [-np.inf, 0, np.nan, 0, 0, 0, *[np.nan] * (2 * season)]
        self._states = np.tile(blank, (len(self._next), 1))
        self._saved = np.empty((len(cutoffs), len(blank)))
        self.shortest = np.inf
        """The least time between two rows of a series."""

    def add(self, series: Array, offsets: Array, times: Array, values: Array) -> int | None:
        """Take runs of rows, but none of series -1. Returns the first row that is out of order."""
        rows = series, offsets, plain(times), plain(values), self._step
        state = self._cutoffs, self._offsets[1:], self._next, self._states, self._saved
        with _compiled.if_paid(times) as paid, np.errstate(all="ignore"):
            scan = _compiled if paid or len(times) > _MOST_INTERPRETED else _scan
            shortest, row = scan(*rows, *state)
        self.shortest = min(self.shortest, shortest)
        return None if row < 0 else int(row)

    def at_cutoffs(self) -> Array:
        """The state at each cutoff, from the rows up to and including it."""
        series = np.arange(len(self._next)).repeat(np.diff(self._offsets))
        ahead = np.flatnonzero(np.arange(len(series)) >= self._next[series])
        self._saved[ahead] = self._states[series[ahead]]
        return self._saved
