"""Saved states open whole, or not at all."""

import copy
import dataclasses
import hashlib
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import SETUPS, assert_same

from fourfold import Evaluator, InputError
from fourfold.storage import container, schema, states
from fourfold.storage.forms import NUMBER, record


@pytest.mark.parametrize("task", SETUPS)
@pytest.mark.parametrize("extra", [{}, {"weight": "w", "cluster": "user", "memory": 10**6}])
def test_a_loaded_state_carries_on(task, extra, tmp_path):
    make, arguments = SETUPS[task]
    state = Evaluator(task, by="site", **extra).update("y", data=make(), **arguments)
    state.save(tmp_path / "x.tally")
    loaded = Evaluator.load(tmp_path / "x.tally")
    assert loaded.report().to_dict() == state.report().to_dict()
    assert_same(*(s.update("y", data=make(seed=1), **arguments).report() for s in (loaded, state)))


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
    path.write_bytes(whole[:8] + struct.pack("<Q", 4) + whole[16:])
    with pytest.raises(InputError, match=r"version 4.*Upgrade"):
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


def test_renaming_an_attribute_leaves_the_file_as_it_was():
    before, after = (dataclasses.make_dataclass("Run", [name]) for name in ("slack", "error"))
    written = record("Run", before, {"slack": NUMBER}).write(before(0.5))
    renamed = record("Run", after, {"slack:error": NUMBER})
    assert renamed.read(written) == after(0.5) and renamed.write(after(0.5)) == written


def _places(value, path=()):
    yield path
    if isinstance(value, (dict, list)):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from _places(value[key], (*path, key))


GOLDEN = schema.FILE.write(states.decode(Path(__file__).parent / "version_1" / "binary.tally"))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.sampled_from(list(_places(GOLDEN))[1:]),
    st.sampled_from([None, True, -1, 0.5, "x", [], [[]], {}, {"record": "State"}, np.zeros(2)]),
)
def test_any_other_json_loads_or_is_called_damaged(tmp_path_factory, place, other):
    document = parent = copy.deepcopy(GOLDEN)
    for key in place[:-1]:
        parent = parent[key]
    parent[place[-1]] = other
    path = tmp_path_factory.getbasetemp() / "changed.tally"
    path.write_bytes(b"".join(container.pack(document, schema.VERSION)))
    try:
        state, _ = states.decode(path)
    except InputError as error:
        assert "damaged" in str(error)
    else:  # it was a value that may stand there, so it must be written back as it was
        written = schema.FILE.write((state, _))
        for key in place:
            written = written[key] if not isinstance(written, dict) or key in written else None
        assert np.array_equal(written, other) or written == other
