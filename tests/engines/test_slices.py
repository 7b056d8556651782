"""Bins and the search for weak spots read the rows more than once, also on a cluster."""

import numpy as np
import pandas as pd
import pytest

from fourfold import evaluate


@pytest.fixture(params=["dask", "spark"])
def spread(request):
    if request.param == "spark":
        session = request.getfixturevalue("spark")
        return lambda frame: session.createDataFrame(frame).repartitionByRange(3, "income")
    frames = pytest.importorskip("dask.dataframe")
    return lambda frame: frames.from_pandas(frame, npartitions=3)


def test_bins_and_spots_are_those_of_one_machine(spread):
    random, rows = np.random.default_rng(0), 6000
    frame = pd.DataFrame(
        {
            "income": np.sort(random.lognormal(10, 1, rows)),
            "when": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.integers(300, size=rows), "D"),
            "region": random.choice(["north", "south", "east"], rows),
            "plan": random.integers(4, size=rows),
            "score": random.beta(0.4, 0.4, rows),
        }
    )
    flipped = (frame.region == "north") & (frame.plan == 2) & (random.random(rows) < 0.4)
    frame["y_true"] = (random.random(rows) < frame.score) ^ flipped

    def slices(data):
        found = evaluate(data=data, by=["income", "when:quarter+plan"], explore=True).results.slices
        return [(size.slice, size.rows, size.weak, size.found) for size in found]

    expected = slices(frame)
    assert expected[-1][0] == (("region", "north"), ("plan", 2))
    assert slices(spread(frame)) == expected
