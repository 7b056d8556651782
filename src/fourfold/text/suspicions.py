"""Signs that the columns are not what they were taken for, in words."""

from __future__ import annotations

from collections.abc import Sequence

from fourfold.columns.coded import Label
from fourfold.errors import option, quoted
from fourfold.text.phrasebook import wording
from fourfold.wording import percent, plural, shown, some


@wording("perfect")
def _perfect(rows: int, ranking: bool) -> str:
    what = "are in perfect order" if ranking else "are predicted without one mistake"
    return (
        f"All {plural(rows, 'row')} {what}, which usually means a leak. Check that the truth is "
        "not the model's own answer, and that the model saw neither it nor these rows."
    )


@wording("mixed-up")
def _mixed_up(
    pairs: Sequence[tuple[Label, Label]],
    before: float,
    after: float,
    columns: bool,
    marker: int | None,
) -> str:
    moves = some([f"{shown(answer, 25)} as {shown(label, 25)}" for answer, label in pairs])
    if columns:
        what, step = (
            "score columns seem swapped",
            f"Rename them, or pass {option('labels')} in their order.",
        )
    else:
        what, step = "classes seem mixed up", "Check how the model's answers are mapped to classes."
    if marker is not None:
        step += f" If {marker} marks rows with no label, pass {option('ignore', marker)}."
    return (
        f"The {what}: reading {moves} would make {percent(after)} of rows right, not "
        f"{percent(before)}. {step}"
    )


@wording("unlabelled")
def _unlabelled(marker: int, rows: float) -> str:
    return (
        f"The truth is {marker} in {plural(rows, 'row')}, and no model ever predicts that, so they "
        f"all count as mistakes. If it marks rows with no label, pass {option('ignore', marker)}."
    )


@wording("listed-tags")
def _listed_tags(example: str, separator: str) -> str:
    return (
        f"Classes such as {quoted(example)} look like lists of tags, but each list is scored as "
        f"one class. Pass {option('split', separator)} to score the tags."
    )


@wording("looks-ordinal")
def _looks_ordinal(share: float) -> str:
    return (
        f"{percent(share)} of the mistakes fall on a neighbouring number. If the classes have an "
        f"order, pass {option('task', 'ordinal')}, so that near misses count for less."
    )
