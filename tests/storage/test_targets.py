import json
import os
import stat

import pytest

from fourfold import InputError, evaluate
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
        ("r.txt", b"These 4 rows"),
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
