"""Some slices of the rows, with what their models share."""

from __future__ import annotations

from dataclasses import replace

from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.stats.constants import BestConstants
from fourfold.stats.setting import Setting
from fourfold.stats.variance import Jackknife
from fourfold.tallies.joined_scores import JoinedScores
from fourfold.tallies.state import Summary


class RowSet:
    """All rows, or slices of them that share none, with what their models share."""

    def __init__(self, setting: Setting, summary: Summary, is_whole: bool = False) -> None:
        self.setting, self.summary, self.is_whole = setting, summary, is_whole
        self.scores = JoinedScores(summary.ranks, len(summary.slices)) if summary.ranks else None

    @lazy
    def constants(self) -> BestConstants | None:
        """The baselines of true quantities, where those are kept."""
        return BestConstants(self.scores) if self.scores else None

    @lazy
    def jackknife(self) -> Jackknife | None:
        """Of the kept rows."""
        design, scores = self.setting.design, self.scores
        return (
            Jackknife.of_rows(design, self.setting.level, scores.segmented)
            if design and scores
            else None
        )

    def taken(self, slices: Array) -> RowSet:
        """Some of the slices, by their rising positions."""
        summary = replace(self.summary, ranks=self.scores.kept if self.scores else None)
        return RowSet(self.setting, summary.taken(slices))
