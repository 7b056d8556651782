"""The `fourfold` command: flags in, a report and an exit status out.

Numeric libraries are imported inside the commands, so that `--help` is instant.
"""

import os
import sys
from typing import Annotated, Any, Literal

import typer

from fourfold import __version__
from fourfold.errors import ON_COMMAND_LINE, InputError, option

RULE_NOT_MET, BAD_INPUT = 1, 2
STATE_SUFFIX = ".tally"

app = typer.Typer(
    help="How good are your model's predictions, really?",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _flag(meta: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=meta, help=text, show_default=False)


@app.callback(invoke_without_command=True)
def _version(
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    if version:
        print(f"fourfold {__version__}")
        raise typer.Exit


@app.command()
def report(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...",
            help="CSV, TSV, Parquet, JSON, xlsx or .tally files; - is standard input.",
        ),
    ],
    truth: Annotated[str | None, _flag("COLUMN", "The true labels or quantities.")] = None,
    pred: Annotated[
        list[str] | None,
        _flag("COLUMN", "Predictions. Repeat it to compare models with the first."),
    ] = None,
    score: Annotated[
        list[str] | None,
        _flag(
            "COLUMN", "Scores: one column, or one per class as 'proba_*' or 'a,b,c'. Repeatable."
        ),
    ] = None,
    task: Annotated[
        str | None, _flag("TASK", "binary, multiclass, multilabel or regression.", "--task")
    ] = None,
    positive: Annotated[str | None, _flag("CLASS", "The positive class of two.")] = None,
    labels: Annotated[
        list[str] | None, _flag("A,B,...", "The classes, between commas or one per flag.")
    ] = None,
    threshold: Annotated[
        float | None, _flag("NUMBER", "Flag rows whose score is at least this.")
    ] = None,
    min_precision: Annotated[
        float | None, _flag("SHARE", "Find the threshold that reaches this precision.")
    ] = None,
    min_recall: Annotated[
        float | None, _flag("SHARE", "Find the threshold that reaches this recall.")
    ] = None,
    cost_fp: Annotated[
        str | None, _flag("COST", "The cost of a false positive: a number or a column.")
    ] = None,
    cost_fn: Annotated[
        str | None, _flag("COST", "The cost of a false negative: a number or a column.")
    ] = None,
    cost_matrix: Annotated[
        str | None, _flag("FILE", "A table of costs: true classes down, predicted ones across.")
    ] = None,
    by: Annotated[
        list[str] | None, _flag("COLUMN", "Report each of its values as a slice. Repeatable.")
    ] = None,
    weight: Annotated[str | None, _flag("COLUMN", "How much each row matters.")] = None,
    count: Annotated[
        str | None, _flag("COLUMN", "How many identical rows each row stands for.")
    ] = None,
    cluster: Annotated[
        str | None, _flag("COLUMN", "An id that related rows share, such as a customer's.")
    ] = None,
    confidence: Annotated[
        float | None, _flag("SHARE", "The level of the intervals; 0.95 by default.")
    ] = None,
    missing: Annotated[
        str | None,
        _flag("raise|drop", "Refuse rows that lack a value (default), or drop and count them."),
    ] = None,
    truth_file: Annotated[str | None, _flag("FILE", "Another file that holds the truth.")] = None,
    on: Annotated[
        str | None, _flag("COLUMN", "The id that matches its rows to the predictions.")
    ] = None,
    sheet: Annotated[str | None, _flag("NAME", "The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, _flag("NAME", "The encoding of a text file.")] = None,
    memory: Annotated[
        int | None, _flag("BYTES", "Keep scores exactly up to this size; 2 GiB by default.")
    ] = None,
    require: Annotated[
        list[str] | None,
        _flag(
            "RULE",
            "Exit with 1 unless it holds: 'f1>=0.8', 'roc_auc.low>=0.75', beats-baseline, "
            "no-regression. Repeatable.",
        ),
    ] = None,
    format: Annotated[
        Literal["text", "json", "markdown"], typer.Option(help="What to print.")
    ] = "text",
    full: Annotated[
        bool, typer.Option("--full", help="List every class, slice and comparison.")
    ] = False,
    output: Annotated[
        list[str] | None,
        _flag(
            "FILE",
            "Also write .html, .json, .md, .csv, .txt, .png, .svg or .tally. Repeatable.",
            "-o",
            "--output",
        ),
    ] = None,
) -> None:
    """Score the predictions in files. Columns with usual names need no flags.

    Exit status: 0 done, 1 a required rule is not met, 2 bad input or usage.
    """
    flags = {
        k: v
        for k, v in locals().items()
        if k not in ("files", "require", "format", "full", "output")
    }
    from fourfold.evaluation.report import parse_rules
    from fourfold.render import saving

    parse_rules(require)
    inputs = [*files, *filter(None, (truth_file, cost_matrix))]
    for path in output or ():
        saving.check_target(path, inputs, (*saving.SUFFIXES, STATE_SUFFIX))
    late = {name: flags[name] for name in ("confidence", "min_precision", "min_recall")}
    saved = any(_is_state(file) for file in files)
    state = _merged(files, flags.keys() - late, flags) if saved else _tallied(files, flags)
    result = state.report(require=require, **late)
    for path in output or ():
        (state if _is_state(path) else result).save(path)
    _show(result, format, full)
    if not result.passed:
        raise typer.Exit(RULE_NOT_MET)


def _is_state(path: str) -> bool:
    return path.lower().endswith(STATE_SUFFIX)


def _number_or_column(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _tallied(files: list[str], flags: dict[str, Any]) -> Any:
    from fourfold.evaluation.evaluate import tally_all
    from fourfold.sources.cost_table import read_cost_table

    fp, fn, table = (flags.pop(name) for name in ("cost_fp", "cost_fn", "cost_matrix"))
    if (fp is None) != (fn is None) or (fp and table):
        raise InputError("Give both --cost-fp and --cost-fn, or else --cost-matrix.")
    cost: Any = table and read_cost_table(table)
    if fp is not None:
        cost = {"fp": _number_or_column(fp), "fn": _number_or_column(fn)}
    if flags["labels"] and len(flags["labels"]) == 1:
        flags["labels"] = flags["labels"][0].split(",")
    return tally_all(files, **flags | {"cost": cost, "missing": flags["missing"] or "raise"})


def _merged(files: list[str], fixed: set[str], flags: dict[str, Any]) -> Any:
    from glob import glob

    from fourfold.evaluation.evaluator import Evaluator

    if not all(map(_is_state, files)):
        raise InputError(
            f"Saved states merge only with each other. Save the rest with -o x{STATE_SUFFIX}."
        )
    if given := sorted(name for name in fixed if flags[name] is not None):
        raise InputError(f"{option(given[0])} was settled when the state was saved. Leave it out.")
    paths = [
        path
        for file in files
        for path in ([file] if os.path.exists(file) else sorted(glob(file)) or [file])
    ]
    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise InputError("A saved state is given twice, which would count its rows twice.")
    first, *others = map(Evaluator.load, paths)
    return first.merge(*others)


def _show(result: Any, format: str, full: bool) -> None:
    if format == "json":
        from fourfold.render.data import to_json

        text = to_json(result.results)
    elif format == "markdown":
        from fourfold.render.markdown import to_markdown

        text = to_markdown(result.results)
    else:
        plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        text = result.text(full=full, color=sys.stdout.isatty() and not plain)
    print(text.rstrip("\n"))
    if format == "json":  # a CI log should show why the job failed
        for check in result.results.checks:
            if not check.passed:
                print(f"FAIL {check.rule}: {check.message}", file=sys.stderr)


@app.command()
def explain(
    metric: Annotated[str | None, typer.Argument(help="Such as f1 or roc_auc.")] = None,
) -> None:
    """Say what a metric means and when it misleads, or help to choose one."""
    from fourfold.evaluation.explaining import explanation, guide

    print(guide() if metric is None else explanation(metric))


def main() -> None:
    """Run the command. Bad input gets one message and no traceback."""
    ON_COMMAND_LINE.set(True)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a label may not exist in the terminal's encoding
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="fourfold")
    except (InputError, OSError) as error:
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(error))
        print(f"fourfold: {text}", file=sys.stderr)
        sys.exit(BAD_INPUT)
