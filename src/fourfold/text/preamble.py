"""The first lines of a report: what was read, and what was assumed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from fourfold.columns.coded import Label
from fourfold.errors import option
from fourfold.facts import Fact
from fourfold.stats.setting import Reason
from fourfold.tallies.setup import Layout
from fourfold.text.phrasebook import phrases, wording, words
from fourfold.wording import exact, number, plural, shown, some

phrases(
    {
        "task:binary": "Binary classification",
        "task:regression": "Regression",
        "task:grade": "Graded answers",
        "highest-score": "The highest score is the prediction.",
        "reduced": "Scores passed the memory budget, so ranking metrics and medians carry an "
        "error bound, and threshold figures are as close.",
    }
)


@wording("abandoned")
def _abandoned(slices: int, whole: bool) -> str:
    where = "" if whole else f" of {slices:,} {'slice' if slices == 1 else 'slices'}"
    return (
        f"The memory budget had no room for the scores{where}, so their ranking metrics and "
        f"medians are undefined. Raise {option('memory')} to get them."
    )


@wording("task:multiclass")
def _multiclass(classes: int) -> str:
    return f"Classification into {plural(classes, 'class')}"


@wording("task:ordinal")
def _ordinal(classes: Sequence[Label]) -> str:
    ends = f"{shown(classes[0], 20)} to {shown(classes[-1], 20)}"
    return f"Classification into {plural(len(classes), 'ordered class')} from {ends}"


@wording("task:multilabel")
def _multilabel(labels: int) -> str:
    return f"Multilabel classification with {plural(labels, 'label')}"


def _columns(layout: Layout) -> Iterator[str]:
    if layout.truth:
        yield f"truth in {shown(layout.truth)}"
    parts: dict[str, list[str | None]] = {
        "predictions" if layout.truth else "grades": [m.pred for m in layout.models if m.pred],
        "scores": [m.score for m in layout.models if m.score and not m.logits],
        "logits": [m.score for m in layout.models if m.logits],
    }
    for word, names in parts.items():
        if names:
            yield f"{word} in {some(list(dict.fromkeys(names)))}"
    extras = {"weights": layout.weight, "counts": layout.count, "clusters": layout.cluster}
    yield from (f"{word} in {shown(name)}" for word, name in extras.items() if name is not None)


@wording("read")
def _read(task: Fact, rows: int, layout: Layout) -> str:
    return f"{words(task)}, {plural(rows, 'row')}: {', '.join(_columns(layout))}."


@wording("positive")
def _positive(label: Label, reason: Reason) -> str:
    why = {"asked": "as asked", "named": "named by the score column", "rarer": "the rarer one"}
    return f"Positive class: {shown(label)}{f' ({why[reason]})' if reason in why else ''}."


@wording("flagged")
def _flagged(threshold: float, replaced: bool) -> str:
    instead = ", in place of the given predictions" * replaced
    return f"Flagged at score >= {exact(threshold)}{instead}."


@wording("top-k")
def _top_k(k: int) -> str:
    return f"Top-k accuracy uses k = {k}."


@wording("raw-scores")
def _raw_scores(columns: Sequence[str]) -> str:
    return f"Values of {some(columns)} lie outside 0 to 1, so they are not judged as probabilities."


@wording("raw-scores:matrix")
def _raw_matrix(columns: Sequence[str]) -> str:
    return (
        f"The rows of {some(columns)} are not probabilities with a sum of 1, so only the order "
        f"within a row is judged. If they are logits, pass them as {option('logits')}."
    )


@wording("left-out:sums")
def _no_sums(metrics: Sequence[str]) -> str:
    return f"Left out, as some rows were tallied without what they need: {some(metrics, 20)}."


@wording("left-out:code")
def _no_code(metrics: Sequence[str]) -> str:
    return (
        f"Left out, as a saved state holds no code: {some(metrics, 20)}. Pass your own metrics "
        "to Evaluator.load as metrics=."
    )


@wording("no-threshold")
def _no_threshold() -> str:
    return f"Pass {option('threshold')} for more than ranking metrics."


@wording("prices")
def _prices(fp: float | str, fn: float | str) -> str:
    alarm, miss = (f"its {shown(c)}" if isinstance(c, str) else number(c) for c in (fp, fn))
    return f"A false positive costs {alarm}; a false negative costs {miss}."


@wording("unlisted-classes")
def _unlisted(classes: Sequence[Label]) -> str:
    return f"Averages leave out {some(classes)}: not in {option('labels')}."


@wording("dropped")
def _dropped(rows: int) -> str:
    return f"Left out for a missing value: {plural(rows, 'more row')}."


@wording("ignored")
def _ignored(rows: int, labels: Sequence[Label]) -> str:
    return f"Left out for a truth of {' or '.join(map(shown, labels))}: {plural(rows, 'more row')}."


@wording("remark")
def _remark(text: str) -> str:
    """A note that a saved state of version 1 holds in words."""
    return text
