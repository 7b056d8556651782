"""One call from predictions to a report."""

from __future__ import annotations

from fourfold.api.comparison import reported, tally_all
from fourfold.api.options import takes
from fourfold.api.report import Report
from fourfold.inputs.request import EvaluateCall


@takes(EvaluateCall)
def evaluate(call: EvaluateCall) -> Report:
    """Say how good predictions are: against doing nothing, how surely, where not, at what cost.

    A column is an array, or a name in `data`. Several models are a list of names or a dict of
    name to column; predictions and scores pair up in order, and the first model is the one to
    beat. Columns with usual names need not be given.

    Args:
        truth: The true labels or quantities, with any leading axes for tokens or pixels; or
            several labels per row, as a 0/1 matrix, lists or sets.
        pred: The predicted labels or quantities.
        score: The score of the positive class, or one column per class.
        logits: As `score`, before a sigmoid or a softmax.
        grade: A pass, a fail or a mark for each row, in place of truth and predictions.
            "a,b" gives one model's grades on several criteria. Samples of one question, which
            is the `cluster`, give "pass@1". For grades that are losses, pass `metrics="mean_loss"`.
        human: People's grades of a few rows drawn at random, and blank on the others. They
            correct `grade`, which is then a judge's.
        data: A data frame, a dict of columns, a path, a glob or a list of paths.
        task: "binary", "multiclass", "ordinal", "multilabel", "regression", "forecast",
            "ranking" or "entities"; by default, as the data say.
        positive: The positive class of two.
        labels: The classes, in the order of a score matrix's unnamed columns; or a tagger's tags.
        threshold: Flag rows at score >= threshold; 0.5 for probabilities without `pred`. A dict
            gives each model its own.
        metrics: The metrics to report, by name or from `fourfold.metric`. The first leads.
        ignore: One or more true labels whose rows are left out and counted, such as -100.
        normalize: "case", "punctuation" or "case,punctuation": what labels may differ in.
        split: What stands between the tags in a text, such as ";".
        class_axis: The axis that holds the classes, where the shapes allow two.
        weight: How much each row matters.
        count: How many identical rows each row stands for.
        by: One or more columns whose values are reported as slices. "income:5" makes five equal
            bins, "age:18,40,65" cuts at edges, "day:month" groups times, and "race+sex" crosses.
        query: The id of the query, user or day within which items are ranked by `score`. `on`
            then names the item. A ranking may also come as lists of ids, or pytrec_eval's dicts.
        cluster: An id that related rows share, such as a customer's; it widens intervals.
            By default an id that repeats, or the first of several axes; False for none.
        time: Each row's date, timestamp or step number; intervals then allow for errors that
            persist. By default a regression's dates, if they have a usual name; False for none.
        series: The id of the series that each row forecasts.
        cutoff: The last time that the model had seen. `by="horizon"` slices by the steps since.
        history: A table of the series' earlier values, with the same columns. It gives MASE,
            and the seasonal naive forecast as the baseline.
        season: Its length in steps; by default it follows the spacing of the times.
        quantiles: Forecast quantiles by level, as in `{0.1: low, 0.9: high}`, or such a dict for
            each model. A forecasting tool's are found by their names.
        cost: `{"fp": ..., "fn": ...}` with numbers or columns, or a matrix by true class.
        confidence: The level of the intervals; 0.95 by default.
        missing: "raise" by default; "drop" to leave out and count rows that lack a value; or
            "wrong" to count a missing predicted label as a mistake, and a missing grade as 0.
        min_precision: Find the threshold with the most recall at this precision.
        min_recall: Find the threshold with the most precision at this recall.
        require: Rules such as "f1>=0.8"; `report.passed` says whether all are met.
        explore: Whether to search the other columns of `data` for weak slices, alone and in
            pairs; or the names of the columns to search.
        mistakes: How many of each model's worst rows to list. Without it, no row is shown.
        truth_file: Data that holds the truth, matched to `data` by the id column `on`.
        on: The column or columns that hold each case's id; False for runs on other cases.
        model: The column that names the runs that are stacked in `data`, or several, as "a+b".
        sheet: The sheet of a workbook, or the key of a JSON file's records.
        encoding: The encoding of a text file, if it is misjudged.
        memory: The bytes of scores that are kept exactly; 2 GiB by default.

    Raises:
        InputError: A `ValueError` that names the argument, the value and the remedy.

    >>> report = evaluate([0] * 98 + [1] * 2, [0] * 100)
    >>> report["accuracy"].value, report["accuracy"].baseline, report["recall"].value
    (0.98, 0.98, 0.0)
    >>> [finding.code for finding in report.findings]
    ['imbalanced', 'few-rows', 'no-better-than-baseline', 'class-never-predicted']
    """
    return reported(tally_all(call.data, call), call)
