"""Timing cases, checking that their answers agree, and tabulating the results."""

from __future__ import annotations

import math
import statistics
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Call = Callable[..., Any]

SECONDS_PER_TURN, ROUNDS = 0.08, 4
"""The contestants take turns, so that a slow spell of the machine falls on all of them."""
WARM_UP = 2.0
"""Seconds of calls before any is timed. Loops compile only as they pay for it, as for any user."""
ONCE_ONLY = 2.0
"""Seconds. A call this slow sits out the later rounds."""


def same_answer(ours: Any, theirs: Any, tolerance: float = 1e-6) -> bool:
    """Whether two results agree. The default allows for peers that sum in float32."""
    if ours is None or isinstance(ours, str):
        return bool(ours == theirs)
    if isinstance(ours, tuple):
        pairs = zip(ours, theirs, strict=True)
        return all(same_answer(one, other, tolerance) for one, other in pairs)
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    return ours.shape == theirs.shape and np.allclose(ours, theirs, tolerance, 1e-12, True)


@dataclass(frozen=True)
class Case:
    """One job. Every call receives the values that `inputs` makes, which is not timed."""

    name: str
    rows: int
    ours: Call
    reference: Call | None = None
    """The same job with scikit-learn."""
    inputs: Callable[[], Sequence[Any]] = tuple
    peers: Mapping[str, Call] = field(default_factory=dict)
    floor: Call | None = None
    """The least that any solution must do, such as one read of the input."""
    target: float | None = 3
    """How many times faster than the reference we aim to be."""
    peer_target: float | None = None
    """How many times faster than the fastest peer."""
    agree: Callable[[Any, Any], bool] = same_answer

    @property
    def title(self) -> str:
        return self.name.removesuffix(" (headline)")


@dataclass(frozen=True)
class Result:
    """Best times in seconds."""

    name: str
    rows: int
    ours: float
    reference: float | None
    peers: dict[str, float]
    floor: float | None
    target: float | None
    peer_target: float | None
    disagree: list[str]

    @property
    def ratio(self) -> float | None:
        return self.reference and self.reference / self.ours

    @property
    def peer_ratio(self) -> float | None:
        return min(self.peers.values()) / self.ours if self.peers else None

    @property
    def missed(self) -> bool:
        goals = (self.ratio, self.target), (self.peer_ratio, self.peer_target)
        return any(ratio and target and ratio < target for ratio, target in goals)


def best_time(call: Call, inputs: Sequence[Any], least_runs: int = 1) -> tuple[float, Any]:
    """The shortest of several runs, and the answer."""
    times: list[float] = []
    deadline = time.perf_counter() + SECONDS_PER_TURN
    while len(times) < least_runs or time.perf_counter() < deadline:
        start = time.perf_counter()
        answer = call(*inputs)
        times.append(time.perf_counter() - start)
    return min(times), answer


def measure(case: Case) -> Result:
    """Repeated calls, as a user's loop makes them; `first_calls` times the start of such a loop."""
    inputs = case.inputs()
    calls = {"ours": case.ours, "scikit-learn": case.reference, **case.peers, "floor": case.floor}
    times: dict[str, float] = {}
    answers = {}
    with warnings.catch_warnings(action="ignore"):
        deadline = time.perf_counter() + WARM_UP * (case.rows > 1000)
        while time.perf_counter() < deadline:
            case.ours(*inputs)
        for turn in range(ROUNDS):
            for name, call in calls.items():
                # A first call may compile, for us and for peers alike.
                again = turn == 1 and name != "scikit-learn"
                if call and (again or times.get(name, 0) < ONCE_ONLY):
                    seconds, answers[name] = best_time(call, inputs)
                    times[name] = min(seconds, times.get(name, seconds))
    ours, floor = times.pop("ours"), times.pop("floor", None)
    disagree = [name for name in times if not case.agree(answers["ours"], answers[name])]
    reference = times.pop("scikit-learn", None)
    return Result(
        case.name, case.rows, ours, reference, times, floor, case.target, case.peer_target, disagree
    )


def worst_first(results: Sequence[Result]) -> list[Result]:
    return sorted(results, key=lambda result: result.ratio or math.inf)


def milliseconds(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def times_faster(ratio: float | None, target: float | None) -> str:
    if ratio is None:
        return ""
    text = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.1f}"
    if target is None:
        return text
    return f"**{text}** (misses {target:g})" if ratio < target else f"{text} ({target:g})"


def table(heads: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    """Markdown, with names on the left and figures on the right."""
    rule = ["---", *["--:"] * (len(heads) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (heads, rule, *lines))


def markdown(results: Sequence[Result]) -> str:
    """A table with the worst ratio first, without the columns that no case fills."""
    heads = ["Case", "Rows", "ms", "scikit-learn ms", "Times faster (target)"]
    lines = [[*heads, "Fastest peer, ms", "Times faster (target)", "Floor ms"]]
    for r in worst_first(results):
        peer = min(r.peers, key=r.peers.__getitem__, default=None)
        name = r.name.removesuffix(" (headline)")
        name += f" **disagrees with {', '.join(r.disagree)}**" if r.disagree else ""
        cells = [name, f"{r.rows:,}", milliseconds(r.ours), milliseconds(r.reference)]
        cells += [times_faster(r.ratio, r.target)]
        cells += [f"{peer} {milliseconds(r.peers[peer])}" if peer else ""]
        lines.append([*cells, times_faster(r.peer_ratio, r.peer_target), milliseconds(r.floor)])
    filled = [column for column in zip(*lines, strict=True) if any(column[1:])]
    heads, *lines = zip(*filled, strict=True) if filled else [heads]
    return table(heads, lines)


def summary(results: Sequence[Result]) -> str:
    lines = [f"{sum(r.missed for r in results)} of {len(results)} cases miss a target."]
    if ratios := [r.ratio for r in results if r.ratio and r.rows <= 1_000_000]:
        mean = statistics.geometric_mean(ratios)
        lines.append(f"Geometric mean up to 1M rows: {mean:.1f} times scikit-learn.")
    return "\n".join(lines)
