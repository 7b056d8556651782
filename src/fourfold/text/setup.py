"""The first lines of a report: what was read, and what was assumed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from fourfold.columns.coded import Label
from fourfold.errors import option
from fourfold.facts import Fact
from fourfold.stats.setting import Reason
from fourfold.tallies.state import Layout
from fourfold.text.formats import exact, number, plural, shown, some
from fourfold.text.phrasebook import phrases, wording, words

phrases(
    {
        "task:binary": "Binary classification",
        "task:regression": "Regression",
        "highest-score": "The highest score is the prediction.",
        "reduced": "Scores passed the memory budget, so ranking metrics and medians carry an "
        "error bound, and threshold figures are as close.",
    }
)


@wording("task:multiclass")
def _multiclass(classes: int) -> str:
    return f"Classification into {plural(classes, 'class')}"


@wording("task:multilabel")
def _multilabel(labels: int) -> str:
    return f"Multilabel classification with {plural(labels, 'label')}"


def _columns(layout: Layout) -> Iterator[str]:
    yield f"truth in {shown(layout.truth)}"
    for role, word in (("pred", "predictions"), ("score", "scores")):
        if names := [name for model in layout.models if (name := getattr(model, role))]:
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
