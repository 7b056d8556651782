"""A finding says what is so, with its numbers, and what to do."""

from __future__ import annotations

from collections.abc import Sequence

from fourfold.columns.coded import Label
from fourfold.errors import listed, option, quoted
from fourfold.facts import Fact
from fourfold.formulas.declaration import Description
from fourfold.stats.results import Measure
from fourfold.text.phrasebook import phrases, quote, wording, words
from fourfold.wording import count, exact, measured, number, percent, plural, shown, some, title

phrases(
    {
        "quote:grade": "Quote the grade with its interval, and say who or what did the grading.",
        "quote:ordinal": "Quote quadratic kappa, which counts a far miss for more than a near "
        "one, with the share of rows that are within one step.",
        "rival:order": "a random order",
        "rival:mean": "always predicting the mean",
        "use:recalls": "Judge it by the recall of each class instead.",
        "use:cost": "Mistakes have prices here: judge it by its cost instead.",
        "use:big-misses": "It gains on RMSE only: use it if big misses matter most.",
        "use:small-misses": "It gains on MAE only: use it if big misses matter little.",
    }
)


@wording("practice:near")
def _near(right: float, near: float) -> str:
    return f"It gets {percent(right)} of rows exactly right, and {percent(near)} within one step."


@wording("imbalanced")
def _imbalanced(common: tuple[Label, float], rare: tuple[Label, float]) -> str:
    return (
        f"Class {shown(common[0])} is {percent(common[1])} of the rows and class {shown(rare[0])} "
        f"only {percent(rare[1])}, so accuracy mostly reflects the common class. "
        "Do not quote it alone."
    )


@wording("few-rows")
def _few_rows(rows: int, enough: int) -> str:
    return (
        f"With only {plural(rows, 'row')}, every figure is rough and its interval less reliable: "
        f"score at least {enough}."
    )


@wording("few-rows:classes")
def _few_in_class(classes: Sequence[Label], fewest: float, enough: int) -> str:
    which = f"Class {some(classes)} has" if len(classes) == 1 else f"Classes {some(classes)} have"
    return (
        f"{which} under {enough} rows (fewest: {count(fewest)}). Figures that lean on so few are "
        "rough and their intervals less reliable: add examples."
    )


@wording("few-rows:clusters")
def _few_clusters(clusters: int) -> str:
    return (
        f"The rows come from only {plural(clusters, 'cluster')}, so intervals are wide and "
        "rough: add more clusters."
    )


@wording("zero-targets")
def _zero_targets(share: float, all_zero: bool) -> str:
    return (
        f"The true value is 0 in {percent(share)} of the rows, where a percentage error has no "
        f"meaning. MAPE is therefore undefined: quote {'MAE' if all_zero else 'WAPE'} instead."
    )


@wording("rival:answer")
def _one_answer(label: Label) -> str:
    return f"always answering {shown(label)}"


@wording("rival:median")
def _median(median: float) -> str:
    return f"always predicting the median, {number(median)},"


@wording("use:ranking")
def _ranks_well(
    about: Description,
    measure: Measure,
    lower: bool,
    asked: bool,
    threshold: float | None,
) -> str:
    """The opening says what the model finds, and names the threshold to use."""
    what = "the threshold behind its predictions"
    if threshold is not None:
        what = f"{'the' if asked else 'the default'} threshold of {exact(threshold)}"
    how = "well" if (measure.value or 0) >= 0.7 else "better than chance"
    return (
        f"The model ranks {how} ({quote(about, measure, interval=False)}), but {what} is too "
        f"{'high' if lower else 'low'} for it."
    )


@wording("use:other")
def _other(about: Description) -> str:
    return f"Judge it by {title(about)} instead."


@wording("use:price")
def _price(found: float, positives: float, threshold: float | None) -> str:
    share = "none" if not found else "all" if found == positives else count(found)
    where = "" if threshold is None else f" at threshold {exact(threshold)}"
    return (
        f"That is the price of finding {share} of the {plural(positives, 'positive')}{where}: "
        "judge it by recall and precision."
    )


@wording("no-better-than-baseline")
def _not_beaten(about: Description, measure: Measure, rival: Fact, use: Fact | None) -> str:
    ours, theirs = measured(about, measure.value), measured(about, measure.baseline)
    ahead = ours != theirs and measure.is_ahead(about)
    step = "Score more rows before relying on it." if ahead else "Do not rely on it yet."
    return (
        f"{about.title} is {ours}, and {words(rival)} {'also ' * (ours == theirs)}scores {theirs}"
        f"{'; the lead could be luck' * ahead}. {words(use) if use else step}"
    )


@wording("class-never-predicted")
def _never_predicted(
    classes: Sequence[Label], rows: float, threshold: float | None, move: str | None
) -> str:
    noun, owner = ("class", "its") if len(classes) == 1 else ("classes", "their")
    where = "" if threshold is None else f" at threshold {exact(threshold)}"
    step = "Check that it was trained on such rows, and can give that answer."
    return (
        f"The model never predicts {noun} {some(classes)}{where}, so it misses {owner} "
        f"{plural(rows, 'row')}. {f'Try a {move} threshold.' if move else step}"
    )


@wording("no-answer")
def _no_answer(rows: float, share: float) -> str:
    return (
        f"In {plural(rows, 'row')} ({percent(share)}) there is no prediction, which counts as an "
        "error. Find out why the model gave none."
    )


@wording("unknown-labels")
def _unknown(
    labels: Sequence[Label],
    rows: float,
    share: float,
    near_rows: float,
    near: tuple[Label, Label] | None,
) -> str:
    which = listed(labels[:3])
    if len(labels) > 3:
        which = f"{len(labels):,} different answers, such as {which}, which a table lists"
    step = "Limit the model to the known classes."
    if near:
        step = (
            f"Letter case or punctuation alone explains {plural(near_rows, 'row')} "
            f"({quoted(near[0])} for {quoted(near[1])}): "
            f"pass {option('normalize', 'case,punctuation')}."
        )
    return (
        f"In {plural(rows, 'row')} ({percent(share)}) the prediction is not a true class and "
        f"counts as an error: {which}. {step}"
    )


@wording("inverted-score")
def _inverted(about: Description, measure: Measure, negative: Label) -> str:
    step = "Check that no two columns are swapped, so that each is the class it is taken for."
    if negative is not None:
        step = f"If it is the score for class {shown(negative)}, make that the positive class."
    return (
        f"The score points the wrong way: {quote(about, measure)}, where a random order gets 0.5. "
        f"Reversed it would get {measured(about, 1 - (measure.value or 0))}. {step}"
    )


@wording("outliers-dominate")
def _outliers(mae: float, rmse: float, worst: float) -> str:
    return (
        f"RMSE ({number(rmse)}) is {rmse / mae:.1f} times MAE ({number(mae)}): a few outliers, "
        f"up to {number(worst)}, drive RMSE and R², and such heavy tails make their intervals "
        "less reliable. Look at those rows, and prefer MAE."
    )


@wording("biased")
def _biased(bias: float, share: float | None) -> str:
    total = "" if share is None else f", so the total is {percent(share)} off"
    return (
        f"Predictions are {number(abs(bias))} too {'high' if bias > 0 else 'low'} on average"
        f"{total}. Correct for that before adding them up."
    )
