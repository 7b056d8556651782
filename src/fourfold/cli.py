"""The `fourfold` command: flags in, a report and an exit status out.

Numeric libraries are imported inside the commands, so that `--help` is instant.
"""

from __future__ import annotations

import errno
import gc
import os
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import suppress
from glob import glob
from typing import TYPE_CHECKING, Any, TextIO

from fourfold import __version__
from fourfold.errors import ON_COMMAND_LINE, InputError, option

if TYPE_CHECKING:
    from fourfold.api.comparison import Tallied
    from fourfold.api.evaluator import Evaluator
    from fourfold.api.report import Report
    from fourfold.inputs.request import Request

DONE, RULE_NOT_MET, BAD_INPUT, CRASHED, INTERRUPTED = 0, 1, 2, 70, 130

_NUMBER, _WHOLE, _MANY = {"type": float}, {"type": int}, {"action": "append"}
_TASKS = "binary, multiclass, ordinal, multilabel, regression, forecast, ranking or entities"
_METRIC = "report only this, such as f2 or pass@1; repeatable, and the first leads"
_RULES = "'f1>=0.8', no-regression, beats-baseline or 'roc_auc.low>=0.75'; repeatable"
_MISSING = "refuse rows that lack a value (default), drop them, or count no answer as a mistake"
_ENDINGS = ".html, .json, .md, .csv, .txt, .png, .svg or .tally"
_FORMATS = {"choices": ("text", "json", "markdown"), "default": "text"}
_SWITCH = {"action": "store_true", "default": None}
_FLAGS: dict[str, list[tuple[str, str, str, dict[str, Any]]]] = {
    "say what to score": [
        ("--truth", "COLUMN", "the true labels or quantities", {}),
        ("--pred", "COLUMN", "predictions; repeat it to compare models with the first", _MANY),
        ("--score", "COLUMN", "scores: a column, or one per class as 'proba_*' or 'a,b,c'", _MANY),
        ("--logits", "COLUMN", "as --score, before a sigmoid or a softmax", _MANY),
        ("--task", "TASK", _TASKS, {}),
        ("--metric", "NAME", _METRIC, {**_MANY, "dest": "metrics"}),
    ],
    "compare and gate": [
        ("--require", "RULE", _RULES, _MANY),
        ("--model", "COLUMN", "names the runs that are stacked in one table; a+b for two", {}),
        ("--on", "COLUMN", "each case's id, which matches rows; repeatable; or none", _MANY),
    ],
    "see where it fails": [
        ("--by", "COLUMN", "slices: site, pay:5, age:18,40, day:month or a+b; repeatable", _MANY),
        ("--explore", "", "search the other columns, alone and in pairs, for weak slices", _SWITCH),
        ("--mistakes", "ROWS", "list this many of the worst rows", _WHOLE),
    ],
    "choose a threshold": [
        ("--threshold", "NUMBER", "flag rows from this score up; or MODEL=NUMBER for each", _MANY),
        ("--min-precision", "SHARE", "find the threshold that reaches this precision", _NUMBER),
        ("--min-recall", "SHARE", "find the threshold that reaches this recall", _NUMBER),
        ("--cost-fp", "COST", "the cost of a false positive: a number or a column", {}),
        ("--cost-fn", "COST", "the cost of a false negative: a number or a column", {}),
        ("--cost-matrix", "FILE", "a table of costs: true classes down, predicted across", {}),
    ],
    "backtest a forecast": [
        ("--series", "COLUMN", "the id of each row's series", {}),
        ("--cutoff", "COLUMN", "the last time that the model had seen", {}),
        ("--history", "FILE", "earlier values, for MASE and the seasonal naive baseline", {}),
        ("--season", "STEPS", "its length; by default as the times are spaced", _WHOLE),
        ("--quantile", "LEVEL=COLUMN", "a forecast quantile, as in 0.1=low; repeatable", _MANY),
    ],
    "score a ranking": [
        ("--query", "COLUMN", "the id within which items are ranked; --on names the item", {}),
    ],
    "score graded answers": [
        ("--grade", "COLUMN", "a pass, a fail or a mark on each row, with no truth", _MANY),
        ("--human", "COLUMN", "people's grades of a few random rows, to correct --grade", _MANY),
    ],
    "name the classes": [
        ("--positive", "CLASS", "the positive class of two", {}),
        ("--labels", "A,B", "the classes, between commas or one per flag", _MANY),
        ("--ignore", "CLASS", "leave out rows with this truth, such as -100; repeatable", _MANY),
        ("--normalize", "case,punctuation", "what labels may differ in: either or both", {}),
        ("--split", "TEXT", "what stands between the tags in a cell, such as ';'", {}),
        ("--class-axis", "AXIS", "of nested lists of scores, if shapes allow two", _WHOLE),
    ],
    "weigh rows and set intervals": [
        ("--weight", "COLUMN", "how much each row matters", {}),
        ("--count", "COLUMN", "how many identical rows each row stands for", {}),
        ("--cluster", "COLUMN", "an id that related rows share; none turns off the default", {}),
        ("--time", "COLUMN", "each row's date or step; none turns off the default", {}),
        ("--confidence", "SHARE", "level of the intervals (default 0.95)", _NUMBER),
    ],
    "read files": [
        ("--missing", "raise|drop|wrong", _MISSING, {}),
        ("--truth-file", "FILE", "another file that holds the truth, or the judgments", {}),
        ("--sheet", "NAME", "the sheet of a workbook, or the key of a JSON file's records", {}),
        ("--encoding", "NAME", "the encoding of a text file", {}),
        ("--memory", "BYTES", "keep scores exactly up to this size (default 2 GiB)", _WHOLE),
    ],
    "print and save": [
        ("--format", "", "what to print", _FORMATS),
        ("--full", "", "list every class, slice and comparison", {"action": "store_true"}),
        ("-o --output", "FILE", f"write {_ENDINGS}; repeatable", _MANY),
    ],
}


def _add_report_flags(parser: ArgumentParser) -> None:
    formats = "CSV or other text, Parquet, JSON, xlsx or .tally; - is standard input"
    parser.add_argument("files", nargs="+", metavar="FILE", help=formats)
    for job, flags in _FLAGS.items():
        group = parser.add_argument_group(job)
        for names, metavar, text, settings in flags:
            named: dict[str, Any] = {"metavar": metavar} if metavar else {}
            group.add_argument(*names.split(), help=text, **(settings | named))


def _parsed(words: list[str]) -> dict[str, Any]:
    about = "How good are your model's predictions, really?"
    parser = ArgumentParser("fourfold", description=about)
    parser.add_argument("--version", action="version", version=f"fourfold {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND")
    for run, usage in (
        (report, "FILE... [options]"),
        (compare, "OLD NEW... [options]"),
        (explain, "[METRIC]"),
    ):
        summary, _, rest = (run.__doc__ or "").partition("\n\n")
        commands.add_parser(
            run.__name__,
            usage=f"%(prog)s {usage}",
            help=summary,
            description=summary,
            epilog=rest,
            allow_abbrev=False,
        ).set_defaults(run=run)
    for command in "report", "compare":
        _add_report_flags(commands.choices[command])
    commands.choices["explain"].add_argument("metric", nargs="?", help="such as f1 or roc_auc")
    if words and words[0] in commands.choices:  # so that files may also follow flags
        return vars(commands.choices[words[0]].parse_intermixed_args(words[1:]))
    parser.parse_args(words)
    parser.print_help(sys.stderr)
    sys.exit(BAD_INPUT)


def report(files: list[str], **flags: Any) -> int:
    """Score the predictions in files. Columns with usual names need no flags.

    Exit status: 0 done, 1 a required rule is not met, 2 bad input or usage.
    """
    from fourfold.api.comparison import tally_all

    return _run(_merged if any(map(_is_state, files)) else tally_all, files, **flags)


def compare(files: list[str], **flags: Any) -> int:
    """Compare runs, a file each, with the first. Runs on the same cases are paired.

    Exit status: 0 done, 1 a required rule is not met, 2 bad input or usage.
    """
    from fourfold.api.comparison import tally_runs

    return _run(tally_runs, _expanded(files), **flags)


def _run(
    tally: Callable[[list[str], Request], Tallied],
    files: list[str],
    format: str,
    full: bool,
    output: list[str] | None,
    **flags: Any,
) -> int:
    from fourfold.api.comparison import reported
    from fourfold.api.evaluator import STATE_SUFFIX, Evaluator
    from fourfold.render import SUFFIXES
    from fourfold.storage.targets import check_target

    inputs = _expanded(
        [*files, *filter(None, map(flags.get, ("truth_file", "cost_matrix", "history")))]
    )
    for path in output or ():
        check_target(path, inputs, (*SUFFIXES, STATE_SUFFIX))
    arguments = _arguments(flags)
    tallied = tally(files, arguments)
    result = reported(tallied, arguments)
    if not isinstance(tallied, Evaluator) and any(map(_is_state, output or ())):
        raise InputError("Runs with rows of their own have no one state. Save each with `report`.")
    for path in output or ():
        (tallied if isinstance(tallied, Evaluator) and _is_state(path) else result).save(path)
    _show(result, format, full)
    return DONE if result.passed else RULE_NOT_MET


def _is_state(path: str) -> bool:
    from fourfold.api.evaluator import STATE_SUFFIX

    return path.lower().endswith(STATE_SUFFIX)


def _expanded(files: list[str]) -> list[str]:
    """With the patterns that a shell left alone, as Windows's do."""
    names = map(os.path.expanduser, files)
    matches = ([n] if os.path.exists(n) else sorted(glob(n, recursive=True)) or [n] for n in names)
    return [path for paths in matches for path in paths]


def _number_or_column(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _thresholds(texts: list[str]) -> float | dict[str, float]:
    given = {model: _number_or_column(n) for model, _, n in (t.rpartition("=") for t in texts)}
    numbers = {model: number for model, number in given.items() if isinstance(number, float)}
    if len(numbers) < len(texts) or ("" in numbers and len(texts) > 1):
        raise InputError(
            "--threshold takes one number, or one for each model, as in --threshold old=0.5 "
            "--threshold new=0.3."
        )
    return numbers.get("", numbers)


def _arguments(flags: dict[str, Any]) -> Request:
    """The flags as `evaluate` takes them."""
    from fourfold.inputs.request import Request

    fp, fn, table = (flags.pop(name) for name in ("cost_fp", "cost_fn", "cost_matrix"))
    if (fp is None) != (fn is None) or (fp and table):
        raise InputError("Give both --cost-fp and --cost-fn, or else --cost-matrix.")
    if table:
        from fourfold.sources.cost_table import read_cost_table

        flags["cost"] = read_cost_table(table)
    elif fp is not None:
        flags["cost"] = {"fp": _number_or_column(fp), "fn": _number_or_column(fn)}
    if flags["labels"] and len(flags["labels"]) == 1:
        flags["labels"] = flags["labels"][0].split(",")
    levels = (text.partition("=") for text in flags.pop("quantile") or ())
    flags["quantiles"] = {_number_or_column(level): name for level, _, name in levels} or None
    if flags["threshold"]:
        flags["threshold"] = _thresholds(flags["threshold"])
    for name in "cluster", "time":
        flags[name] = False if str(flags[name] or "").lower() in ("none", "false") else flags[name]
    if flags["on"] and len(flags["on"]) == 1:
        flags["on"] = False if flags["on"][0].lower() in ("none", "false") else flags["on"][0]
    return Request(**flags)


def _merged(files: list[str], arguments: Request) -> Evaluator:
    from fourfold.api.evaluator import Evaluator
    from fourfold.inputs.request import ReportChoices, Request, given_in
    from fourfold.sources.source import file_identity

    paths = _expanded(files)
    if not all(map(_is_state, paths)):
        raise InputError(
            "Saved states merge only with each other. Save the rest with -o x.tally, or set them "
            "against each other with `fourfold compare`."
        )
    if given := [name for name in given_in(arguments, Request) if not hasattr(ReportChoices, name)]:
        raise InputError(f"{option(given[0])} was settled when the state was saved. Leave it out.")
    if len(set(map(file_identity, paths))) < len(paths):
        raise InputError("A saved state is given twice, which would count its rows twice.")
    first, *others = map(Evaluator.load, paths)
    return first.merge(*others)


def _show(result: Report, format: str, full: bool) -> None:
    if format == "json":
        from fourfold.render.exports import to_json

        text = to_json(result.results)
        for check in result.results.checks:
            if not check.passed:  # a CI log should show why the job failed
                _complain(f"{check.outcome.upper()} {check.rule}: {check.message}")
    elif format == "markdown":
        from fourfold.render.markdown import to_markdown

        text = to_markdown(result.results)
    else:
        plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        text = result.text(full=full, color=sys.stdout.isatty() and not plain)
    if format != "text" and hasattr(sys.stdout, "reconfigure"):  # whatever the code page
        sys.stdout.reconfigure(encoding="utf-8")
    _print(text.rstrip("\n"))


def explain(metric: str | None) -> int:
    """Say what a metric means and when it misleads, or help to choose one."""
    from fourfold.api.explaining import explanation, guide

    _print(guide() if metric is None else explanation(metric))
    return DONE


def _write(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except OSError:  # Python would try again as it exits, and then change the status
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def _print(text: str) -> None:
    try:
        _write(text, sys.stdout)
    except OSError as error:
        # The reader has seen enough, as `head` does. Windows calls that an invalid argument.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise


def _complain(text: str) -> None:
    if sys.stderr is not None:
        with suppress(OSError):  # the status must still tell
            _write("".join(c if c.isprintable() else ascii(c)[1:-1] for c in text), sys.stderr)


def _status(words: list[str]) -> int:
    arguments = _parsed(words)
    try:
        if sys.stdout is None:
            raise InputError("Standard output is closed. To print nothing, send it to /dev/null.")
        return int(arguments.pop("run")(**arguments))
    except (InputError, OSError) as error:
        _complain(f"fourfold: {error}")
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:  # Python's own status, 1, would read as a rule that was not met
        sys.excepthook(*sys.exc_info())
        return CRASHED


def main() -> None:
    """Run the command. Bad input gets one message and no traceback."""
    ON_COMMAND_LINE.set(True)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on our cores
    gc.set_threshold(200_000)  # imports make many objects and little garbage
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a label may not exist in the terminal's encoding
            stream.reconfigure(errors="backslashreplace")
    status = _status(sys.argv[1:])
    gc.freeze()  # spares the exit a last search through every module
    sys.exit(status)
