"""Saved states open whole, or not at all."""

import hashlib
import json
import struct
from pathlib import Path

import pytest
from samples import SETUPS, assert_same

from fourfold import Evaluator, InputError

VERSION_1 = Path(__file__).parent / "version_1"


@pytest.mark.parametrize("task", SETUPS)
@pytest.mark.parametrize("extra", [{}, {"weight": "w", "cluster": "user", "memory": 1000}])
def test_a_loaded_state_carries_on(task, extra, tmp_path):
    make, arguments = SETUPS[task]
    state = Evaluator(task, by="site", **extra).update("y", data=make(), **arguments)
    state.save(tmp_path / "x.tally")
    loaded = Evaluator.load(tmp_path / "x.tally")
    assert loaded.report().to_dict() == state.report().to_dict()
    assert_same(*(s.update("y", data=make(seed=1), **arguments).report() for s in (loaded, state)))


@pytest.mark.parametrize("name", ["binary", "multiclass", "multilabel", "regression", "reduced"])
def test_version_1_files_open_with_the_values_they_were_saved_with(name):
    """These files are what users have on disk: never write them again."""
    saved = json.loads((VERSION_1 / "values.json").read_text())[name]
    state = Evaluator.load(VERSION_1 / f"{name}.tally")
    report = state.merge(Evaluator.load(VERSION_1 / f"{name}.tally")).report()
    assert report.results.rows == 2 * saved.pop("rows")
    assert {metric: report[metric, "b"].value for metric in saved} == pytest.approx(saved)


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "x.tally"
    Evaluator("binary").update([0, 1, 1], score=[0.2, 0.4, 0.9]).save(path)
    return path, path.read_bytes()


def test_any_cut_or_changed_byte_is_refused(saved):
    path, whole = saved
    for at in [*range(40), *range(40, len(whole), 37), len(whole) - 1]:
        for broken in whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]:
            path.write_bytes(broken)
            with pytest.raises(InputError, match=r"damaged|not a saved"):
                Evaluator.load(path)


def test_a_newer_file_asks_for_an_upgrade(saved):
    path, whole = saved
    path.write_bytes(whole[:8] + struct.pack("<Q", 3) + whole[16:])
    with pytest.raises(InputError, match=r"version 3.*Upgrade"):
        Evaluator.load(path)


@pytest.mark.parametrize(
    "text",
    [
        b'[{"array":"<f8","shape":[1000000000000],"at":0},1]',
        b'[{"array":"|O","shape":[1],"at":0},1]',
        b'[{"record":"Popen"},1]',
        b"[" * 100_000,
    ],
    ids=["huge", "objects", "unknown", "deep"],
)
def test_claims_are_not_trusted_even_under_a_right_checksum(text, tmp_path):
    body = b"fourfold" + struct.pack("<QQ", 1, len(text)) + text + bytes(16)
    (tmp_path / "x.tally").write_bytes(body + hashlib.sha256(body).digest())
    with pytest.raises(InputError, match="damaged"):
        Evaluator.load(tmp_path / "x.tally")


def test_a_state_is_not_saved_over_its_data(tmp_path):
    (path := tmp_path / "rows.csv").write_text("label,pred\n0,0\n1,1\n")
    with pytest.raises(InputError, match="input"):
        Evaluator("binary").update(data=path).save(path)
