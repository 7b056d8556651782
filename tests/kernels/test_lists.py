"""Both forms of the kernels for many short lists, against one list at a time."""

from contextlib import nullcontext

import numpy as np
import pytest

from fourfold.kernels import lists
from fourfold.kernels.compiler import Loop
from fourfold.kernels.segments import offsets_of, slice_codes

SIZES = np.array([0, 3, 1, 0, 700, 3, 64, 63, 2, 0])


@pytest.fixture(params=[False, True], ids=["numpy", "compiled"], autouse=True)
def form(request, monkeypatch):
    monkeypatch.setattr(Loop, "if_paid", lambda *_, **__: nullcontext(request.param))


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "u1", "?"])
def test_standings(dtype):
    values, offsets = (
        np.random.default_rng(0).integers(9, size=SIZES.sum()).astype(dtype),
        offsets_of(SIZES),
    )
    homes = slice_codes(offsets)
    above, equal = lists.standings(values, offsets, np.arange(len(values)), homes)
    together = homes[:, None] == homes
    assert above.tolist() == (together & (values > values[:, None])).sum(1).tolist()
    assert equal.tolist() == (together & (values == values[:, None])).sum(1).tolist()


@pytest.mark.parametrize("row", [0, 2, 500, 703, 706, 835])
def test_repeats_count_only_within_a_list(row):
    offsets = offsets_of(SIZES)
    starts = offsets[slice_codes(offsets)]
    keys = (np.arange(SIZES.sum()) - starts).astype(np.uint64)
    keys[row] = keys[starts[row]]
    assert lists.repeated_row(keys, offsets) == row
