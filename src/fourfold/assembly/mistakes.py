"""How a report lists the worst rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from fourfold.stats.results import Mistake
from fourfold.stats.setting import Output, Setting
from fourfold.tallies.runs import expit
from fourfold.tallies.worst_rows import Shown, WorstRow, WorstRows


def _answer(code: Shown, output: Output) -> Shown:
    """Codes for what scores decided become the classes that they stand for."""
    if output.answers is None or not isinstance(code, int):
        return code
    return output.answers[code] if "labels" in output.offers else None


def _in_order(rows: Sequence[WorstRow], output: Output) -> list[WorstRow]:
    """Worst first. Beside one score, that is by its distance from an even chance or a threshold."""
    sides = [[row for row in rows if row.side == side] for side in (0, 1)]
    even = 0.0 if output.logits else 0.5 if "probabilities" in output.offers else output.threshold
    if not all(sides) or even is None:  # with nothing to compare them by, the sides take turns
        keys = [-float(place) for side in sides for place in range(len(side))]
    else:
        keys = [row.severity + (even if row.side else -even) for side in sides for row in side]
    pairs = zip(keys, [*sides[0], *sides[1]], strict=True)
    return [row for _, row in sorted(pairs, key=lambda pair: (-pair[0], pair[1].row or 0))]


def _score(row: WorstRow, output: Output, setting: Setting) -> float | None:
    score = row.score
    if isinstance(score, tuple):
        score = score[setting.columns.index(setting.positive)]
    if not isinstance(score, (int, float)):
        return None
    lone = setting.positive is not None
    return float(expit(np.array(score))) if output.logits and lone else float(score)


def listed_mistakes(worst: WorstRows | None, setting: Setting) -> Iterator[Mistake]:
    """Each model's in turn, worst first."""
    if worst is None:
        return
    models = zip(setting.layout.models, setting.outputs, worst.models, strict=True)
    for model, output, rows in models:
        if setting.columns and setting.positive is None and "labels" not in output.offers:
            continue  # raw scores of several labels say neither what is wrong nor how wrong
        # Of two columns, only now is it known which one decides.
        wrong = [
            r for r in rows if type(r.score) is not tuple or _answer(r.pred, output) != r.truth
        ]
        for row in _in_order(wrong, output)[: setting.options.mistakes]:
            yield Mistake(
                model.name,
                row.row,
                row.id,
                row.truth,
                _answer(row.pred, output),
                _score(row, output, setting),
                _answer(row.before, setting.outputs[0]),
                row.line,
                row.time,
            )
