import json
import os
import pickle
import stat
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import samples

from fourfold import Evaluator, InputError, compare, evaluate
from fourfold.storage.targets import check_target, write_whole


@pytest.fixture
def worked():
    return evaluate([0, 0, 1, 1], [0, 1, 1, 1])


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("r.html", b"<!DOCTYPE html>"),
        ("r.JSON", b"{"),
        ("r.md", b"## Predictions"),
        ("r.csv", b"model,metric"),
        ("r.png", b"\x89PNG"),
        ("r.svg", b"<?xml"),
        ("r.txt", b"Do not rely"),
    ],
)
def test_the_ending_chooses_the_format(worked, tmp_path, name, start):
    worked.save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert os.listdir(tmp_path) == [name]


@pytest.mark.parametrize(
    ("name", "message"),
    [("r.pdf", r"\.html, \.json"), ("nowhere/r.md", "no folder"), ("taken.md", "is a folder")],
)
def test_a_bad_target_is_refused(worked, tmp_path, name, message):
    (tmp_path / "taken.md").mkdir()
    with pytest.raises(InputError, match=message):
        worked.save(tmp_path / name)


def test_any_ending_can_be_allowed(tmp_path):
    check_target(tmp_path / "monday.tally", [], suffixes=None)
    with pytest.raises(InputError, match=r"\.tally"):
        check_target(tmp_path / "monday.md", [], suffixes=[".tally"])


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_an_input_is_never_replaced(worked, tmp_path, link):
    source = target = tmp_path / "rows.csv"
    source.write_text("y_true,y_pred\n")
    if link:
        link(source, target := tmp_path / "other.csv")
    with pytest.raises(InputError, match="one of the input files"):
        check_target(target, ["-", source])
    assert source.read_text() == "y_true,y_pred\n"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def chunks():
        yield b"half"
        raise KeyboardInterrupt

    (tmp_path / "r.md").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_whole(tmp_path / "r.md", chunks())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"r.md": "old"}


def test_an_error_names_the_file_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"r\.md"):
        write_whole(tmp_path / "nowhere" / "r.md", [b""])


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_permissions_are_the_usual_ones_or_the_old_files(tmp_path):
    (tmp_path / "usual").touch()
    write_whole(tmp_path / "new", [b""])
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode
    (tmp_path / "new").chmod(0o600)
    write_whole(tmp_path / "new", [b"private"])
    assert stat.S_IMODE((tmp_path / "new").stat().st_mode) == 0o600


def test_a_link_is_written_through(worked, tmp_path):
    (tmp_path / "latest.json").symlink_to(tmp_path / "monday.json")
    worked.save(tmp_path / "latest.json")
    assert (tmp_path / "latest.json").is_symlink()
    assert json.loads((tmp_path / "monday.json").read_text())["rows"] == 4


ROWS = "y_true,y_pred\n0,0\n1,1\n"


@pytest.mark.skipif(not os.path.exists("/bin/bash"), reason="needs bash")
@pytest.mark.parametrize("line", ["cat in.csv | {} /dev/stdin", "{} <(sed 1s/y_p/p/ in.csv)"])
def test_a_table_that_comes_through_a_pipe_survives(tmp_path, line):
    (tmp_path / "in.csv").write_text(ROWS)
    line = line.format(f"'{sys.executable}' -m fourfold report") + " -o in.csv"
    done = subprocess.run(["/bin/bash", "-c", line], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, (tmp_path / "in.csv").read_text()) == (2, ROWS)
    assert "fourfold did not write it" in done.stderr


def test_a_table_survives_a_change_of_folder_and_a_lazy_frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "a.csv").write_text(ROWS)
    (tmp_path / "d").mkdir()
    savers = [evaluate(data="a.csv"), evaluate(data=pl.scan_csv(path))]
    savers.append(Evaluator("binary").update(data=pl.scan_csv(path)))
    monkeypatch.chdir("d")
    for saver in savers:
        with pytest.raises(InputError, match="Choose another name, or delete it"):
            saver.save("../a.csv")
    assert path.read_text() == ROWS
    path.unlink()
    savers[0].save("../a.csv")


@pytest.mark.parametrize("name", ["p.csv", "p.json", "p.md", "p.txt", "p.html", "p.png"])
@pytest.mark.parametrize(
    "contents",
    [
        b"1,0",
        b"cat cat\ndog cat\n",
        b'[{"y_true": 1, "y_pred": 1}]',
        b'{\n  "schema": 1,\n  "samples": [{"passed": true}]\n}',
        b"fourfold,y_true\n1,1\n",
        b"model,metric,label\na,1,1\n",
        b"## Predictions of May\n\n| y_true | y_pred |\n|---|---|\n| 1 | 1 |\n",
        b"These are 2 rows.\n\nModel  y_true  y_pred\na  1  1\n",
        b"<id>,y_true,y_pred\n1,1,1\n",
        b"PAR1\x15\x04",
        ROWS.encode("utf-16"),
    ],
)
def test_what_could_be_a_table_is_kept_under_any_name(worked, tmp_path, name, contents):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(InputError, match="fourfold did not write it"):
        worked.save(tmp_path / name)
    assert (tmp_path / name).read_bytes() == contents


def reports():
    for make, arguments in samples.SETUPS.values():
        yield evaluate("y", data=make(), by="site", **arguments)
    yield evaluate([1], [1])
    yield evaluate(grade=[0, 1, 1], require="grade>=0.9")
    yield evaluate(grade={f"m{at}": np.arange(50) % (at + 2) > 0 for at in range(14)})
    yield compare({"a": samples.binary(), "b": samples.binary(seed=1)}, truth="y", score="a")


def test_what_fourfold_wrote_is_replaced(worked, tmp_path):
    for report in reports():
        for name in "r.html", "r.json", "r.md", "r.csv", "r.txt":
            report.save(tmp_path / name)
            check_target(tmp_path / name)
        (tmp_path / "printed.txt").write_text(report.text(), "utf-8", newline="\r\n")
        check_target(tmp_path / "printed.txt")
    (tmp_path / "r.png").touch()
    for _ in range(2):
        worked.save(tmp_path / "r.png")
        worked.save(tmp_path / "r.svg")
        Evaluator("binary").update([0, 1], [0, 1]).save(tmp_path / "state.bin")


def test_a_pickled_report_holds_no_folder(tmp_path):
    (tmp_path / "a.csv").write_text(ROWS)
    assert tmp_path.name.encode() not in pickle.dumps(evaluate(data=tmp_path / "a.csv"))
