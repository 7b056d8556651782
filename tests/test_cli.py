"""The command: what it prints, what it writes, and how it exits."""

import json
import os
import subprocess
import sys
from unittest.mock import Mock

import pytest
from samples import EXAMPLES

from fourfold import cli, evaluate
from fourfold.errors import ON_COMMAND_LINE
from fourfold.formulas.catalogue import METRICS

CLAIMS = EXAMPLES / "randhie_big_claim_binary.csv"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run the command in a scratch folder; gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "gc", Mock())
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")

    def command(*words):
        monkeypatch.setattr(sys, "argv", ["fourfold", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    yield command
    ON_COMMAND_LINE.set(False)


def process(*words, **options):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, **options)


def test_a_file_with_usual_names_needs_no_flags(run):
    status, out, err = run("report", EXAMPLES / "big_claims.csv")
    assert (status, err) == (0, "")
    assert "ROC AUC 0.744" in out
    assert "\x1b" not in out


def test_flags_give_what_evaluate_gives(run):
    flags = "--score score_a --score score_b --by health --by sex --cluster person --cost-fp 5 "
    flags += "--cost-fn amount --threshold 0.05 --confidence 0.9 --min-recall 0.8 --positive 1"
    status, out, _ = run("report", CLAIMS, *flags.split(), "--format", "json")
    options = {"cost": {"fp": 5, "fn": "amount"}, "threshold": 0.05, "confidence": 0.9}
    options |= {"by": ["health", "sex"], "cluster": "person", "min_recall": 0.8, "positive": 1}
    assert status == 0
    assert (
        json.loads(out) == evaluate(data=CLAIMS, score=["score_a", "score_b"], **options).to_dict()
    )


@pytest.mark.parametrize(
    ("rule", "status", "word"),
    [("roc_auc.low>=0.7", 0, "PASS"), ("precision>=0", 1, "FAIL"), ("auc2>=0.5", 2, "no known")],
)
def test_the_gate_sets_the_exit_status(run, rule, status, word):
    found = run("report", EXAMPLES / "big_claims.csv", "--require", rule)
    assert found[0] == status
    assert word in found[1] + found[2]


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("label,pred\n", [], "empty"),
        ("label,pred\n1,1\n0,\n", [], "line 3). Fill them, or pass --missing drop"),
        ("label,pred\n1,cat\n0,dog\n", [], "numbers but pred holds text"),
        ("label,pred\n1,1\n", ["--pred", "guess"], "no column 'guess'"),
        ("a,b\n1,1\n", [], "The columns are 'a', 'b'. Name the truth with --truth"),
        ("label,pred\n1,1\n", ["-o", "rows.csv"], "one of the input files"),
        ("label,pred\n1,1\n", ["-o", "x.pdf"], "names no format"),
        ("label,pred\n1,1\n", ["--cost-fp", "1"], "both --cost-fp and --cost-fn"),
        ("label,pred\n1,1\n", ["--truth-file", "rows.csv"], "as --on"),
        ("label,pred\n1,1\n", ["--format", "xml"], "xml"),
        ("label,pred\n1,1\n", ["absent.csv"], "absent.csv"),
        ("label,pred\n1,1\n", ["x.tally"], "merge only with each other"),
        ("label,score\n\x1b[2J,0.5\nb,0.1\n", [], "\\x1b[2J"),
    ],
)
def test_bad_input_gets_status_2_and_one_message(run, tmp_path, text, flags, message):
    (tmp_path / "rows.csv").write_text(text)
    status, out, err = run("report", "rows.csv", *flags)
    assert (status, out) == (2, "")
    assert message in err
    assert (tmp_path / "rows.csv").read_text() == text


def test_saved_states_merge_into_the_report_of_both_files(run, tmp_path):
    header, *rows = CLAIMS.read_text().splitlines(keepends=True)
    flags = ["--score", "score_a", "--by", "sex", "--format", "json"]
    for day, part in ("monday", rows[:3000]), ("tuesday", rows[3000:]):
        (tmp_path / f"{day}.csv").write_text(header + "".join(part))
        assert run("report", f"{day}.csv", *flags, "-o", f"{day}.tally")[0] == 0
    merged = json.loads(run("report", "monday.tally", "tuesday.tally", "--format", "json")[1])
    whole = json.loads(run("report", "monday.csv", "tuesday.csv", *flags)[1])
    assert merged["confusion"] == whole["confusion"]
    for key in ("value", "low", "high"):
        assert [r[key] for r in merged["metrics"]] == pytest.approx(
            [r[key] for r in whole["metrics"]]
        )
    assert "--by was settled" in run("report", "monday.tally", "--by", "site")[2]
    assert "twice" in run("report", "monday.tally", "*.tally")[2]


def test_truth_in_another_file_under_the_same_name(run, tmp_path):
    (tmp_path / "key.csv").write_text("id,kind\n1,ill\n2,well\n3,ill\n4,well\n")
    (tmp_path / "sent.csv").write_text("id,kind\n4,0.1\n3,0.3\n2,0.4\n1,0.9\n")
    flags = ["--truth-file", "key.csv", "--on", "id", "--positive", "ill"]
    for names in [], ["--truth", "kind", "--score", "kind"]:
        assert "ROC AUC is 0.750" in run("report", "sent.csv", *flags, *names)[1]


def test_a_cost_matrix_from_a_file(run, tmp_path):
    (tmp_path / "rows.csv").write_text("label,pred\n0,1\n1,2\n2,2\n2,0\n")
    (tmp_path / "costs.csv").write_text("actual,2,0,1\n0,2,0,1\n2,0,100,200\n1,20,10,0\n")
    out = run("report", "rows.csv", "--cost-matrix", "costs.csv", "--format", "json")[1]
    assert json.loads(out)["costs"][0]["cost"] == 121


def test_multilabel_columns_by_pattern(run, tmp_path):
    (tmp_path / "rows.csv").write_text("y_a,y_b,p_b,p_a\n1,0,0,1\n1,1,1,0\n")
    out = json.loads(
        run("report", "rows.csv", "--truth", "y_*", "--pred", "p_*", "--format", "json")[1]
    )
    assert (out["task"], out["labels"], out["metrics"][0]["value"]) == (
        "multilabel",
        ["a", "b"],
        0.5,
    )


@pytest.mark.parametrize("name", METRICS)
def test_explain_works_an_example_for_every_metric(run, name):
    status, out, _ = run("explain", name)
    assert status == 0
    assert METRICS[name].misleads in " ".join(out.split())
    assert "Example" in out
    assert "undefined." not in out
    assert max(map(len, out.splitlines())) <= 80


def test_explain_guides_and_corrects(run):
    assert all(name in run("explain")[1] for name in METRICS)
    assert "recall is 50.0%" in run("explain", "Sensitivity")[1]
    status, _, err = run("explain", "acuracy")
    assert (status, "Did you mean accuracy" in err) == (2, True)


def test_standard_input_and_a_narrow_terminal_encoding():
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    rows = "label,pred\n猫,猫\n犬,猫\n"
    done = process("-m", "fourfold", "report", "-", input=rows, env=environment, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, "")
    assert "\\u732b" in done.stdout


def test_help_loads_no_numeric_library():
    done = process("-X", "importtime", "-m", "fourfold", "report", "--help")
    assert "compare and gate:\n  --require" in done.stdout
    assert "backtest a forecast:\n  --series" in done.stdout
    assert "argparse" in done.stderr
    assert "numpy" not in done.stderr


ROWS = "label,pred\n猫,猫\n犬,猫\n"


def test_standard_input_is_never_overwritten(tmp_path):
    (path := tmp_path / "rows.csv").write_text(ROWS, "utf-8")
    with path.open("rb") as redirected:
        done = process("-m", "fourfold", "report", "-", "-o", path, stdin=redirected)
    assert (done.returncode, path.read_text("utf-8")) == (2, ROWS)


def test_markdown_is_utf_8_under_any_code_page():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    words = "-m", "fourfold", "report", "-", "--format", "markdown"
    assert "猫" in process(*words, input=ROWS, env=environment, encoding="utf-8").stdout


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux's devices and shell")
@pytest.mark.parametrize(
    "ending", ["absent.csv 2>/dev/full", "absent.csv 2>&-", "- >&-", "- >/dev/full"]
)
def test_a_broken_stream_gets_status_2(ending):
    command = f"'{sys.executable}' -m fourfold report {ending}"
    assert (
        subprocess.run(command, shell=True, input=ROWS.encode(), capture_output=True).returncode
        == 2
    )


def test_states_at_every_depth_of_a_pattern_merge(run, tmp_path):
    for folder in "runs", "runs/a", "runs/a/b":
        (tmp_path / folder).mkdir()
        run("report", EXAMPLES / "big_claims.csv", "-o", f"{folder}/x.tally")
    assert json.loads(run("report", "runs/**/*.tally", "--format", "json")[1])["rows"] == 3 * 6849


def test_a_listed_class_is_never_missing(run, tmp_path):
    (tmp_path / "rows.csv").write_text("label,pred\n1,1\n2,N/A\nN/A,N/A\n2,2\n")
    out = json.loads(run("report", "rows.csv", "--labels", "1,2,N/A", "--format", "json")[1])
    assert (out["labels"], out["metrics"][0]["value"]) == (["1", "2", "N/A"], 0.75)


def test_compare_is_a_whole_gate(run, tmp_path):
    for name, wrong in ("old", 10), ("new", 2):
        rows = [f"{i},{i % 2},{(i + (i // 2 % wrong == 0)) % 2}" for i in range(200)]
        (tmp_path / f"{name}.csv").write_text("\n".join(["key,gold,pred", *rows]))
    flags = "--on", "key", "--require", "no-regression"
    assert run("compare", "old.csv", "new.csv", *flags)[0] == 1
    assert run("compare", "new.csv", "old.csv", *flags)[0] == 0


def test_the_flags_of_what_models_put_out(run):
    flags = "--logits score_a --logits score_b --threshold score_b=0.51 --metric f2 --metric ks "
    flags += "--ignore -100 --cluster none --mistakes 2"
    out = json.loads(run("report", CLAIMS, *flags.split(), "--format", "json")[1])
    options = {
        "threshold": {"score_b": 0.51},
        "metrics": ["f2", "ks"],
        "ignore": -100,
        "mistakes": 2,
        "cluster": False,
    }
    assert out == evaluate(data=CLAIMS, logits=["score_a", "score_b"], **options).to_dict()


def table(**columns):
    rows = zip(*columns.values(), strict=True)
    return "\n".join(",".join(map(str, row)) for row in [columns, *rows])


Y, FLAG = [0, 0, 1, 1, 1] * 12, [0, 1, 1, 1, 0] * 12


@pytest.mark.parametrize(
    ("text", "remedies"),
    [
        (table(label=FLAG, pred=FLAG, sold=Y), ["--truth sold", "--truth label"]),
        (table(truth=[-100, *Y], pred=[0, *FLAG]), ["--ignore -100", "--task regression"]),
        (table(truth=[2.5, *Y], pred=[0, *FLAG]), ["--task regression"]),
        (table(truth=Y, pred=FLAG, y_prob=["", *[0.2] * 59]), ["--missing drop", "--pred pred"]),
        (table(truth=Y, pred=["", *FLAG[1:]]), ["--missing drop", "--missing wrong"]),
        (table(question=range(60), correct=Y), ["--grade correct"]),
        (table(truth=["a", "b"], score=[0.2, 0.9]), ["--positive b"]),
        (
            table(id=[*range(30)] * 2, arm=["a"] * 30 + ["b"] * 30, truth=Y, pred=FLAG),
            ["--model arm", "--cluster id"],
        ),
        (
            table(truth="ab", p_a=[1, 0], p_b=[0, 1], score_a=[1, 0], score_b=[0, 1]),
            ["--score p_a,p_b"],
        ),
    ],
)
def test_each_remedy_works_when_followed(run, tmp_path, text, remedies):
    (tmp_path / "rows.csv").write_text(text)
    status, _, message = run("report", "rows.csv")
    assert status == 2
    for remedy in remedies:
        assert remedy in message
        assert run("report", "rows.csv", *remedy.split())[0] == 0


def test_a_file_that_is_piped_in_is_not_overwritten(tmp_path):
    rows = b"y_true,y_pred\n0,0\n1,1\n"
    (tmp_path / "b.csv").write_bytes(rows)

    def piped(target):
        words = [sys.executable, "-m", "fourfold", "report", "-", "-o", tmp_path / target]
        return subprocess.run(words, input=rows, capture_output=True).returncode

    assert [piped("b.csv"), piped("report.csv"), piped("report.csv")] == [2, 0, 0]
    assert (tmp_path / "b.csv").read_bytes() == rows


def test_on_repeats_or_says_that_runs_are_on_other_cases(run, tmp_path):
    keys = {"key": [*range(30)] * 2, "suite": ["a"] * 30 + ["b"] * 30}
    (tmp_path / "old.csv").write_text(table(**keys, truth=Y, pred=FLAG))
    (tmp_path / "new.csv").write_text(table(**keys, truth=Y, pred=Y))
    (tmp_path / "later.csv").write_text(table(**keys, truth=FLAG[::-1], pred=Y))
    assert (
        "paired by suite, key"
        in run(*["compare", "old.csv", "new.csv", "--on", "suite", "--on", "key"])[1]
    )
    status, _, message = run("compare", "old.csv", "later.csv", "--on", "key", "--on", "suite")
    assert (status, "pass --on none" in message) == (2, True)
    flags = ["--on", "none", "--by", "suite", "--format", "json"]
    out = run("compare", "old.csv", "later.csv", *flags)[1]
    assert not json.loads(out)["paired"]


@pytest.mark.parametrize("name", ["x.tally", "x.csv"])
def test_a_hard_link_is_the_same_file(run, tmp_path, name):
    (tmp_path / "x.csv").write_text(table(truth=Y, pred=FLAG))
    run("report", "x.csv", "-o", "x.tally")
    os.link(tmp_path / name, tmp_path / f"link-{name}")
    status, _, message = run("report", name, f"link-{name}")
    assert (status, "given twice" in message) == (2, True)
