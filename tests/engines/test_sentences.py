"""The tokens of a sentence come together from all partitions, and in their order."""

import numpy as np
import pandas as pd
import pytest
from engines.test_time import figures

from fourfold import InputError, evaluate


@pytest.fixture(params=["dask", "spark"])
def spread(request):
    """Into partitions that follow each other."""
    if request.param == "spark":
        return request.getfixturevalue("spark").createDataFrame
    return lambda frame: pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=5)


def test_a_table_of_tokens(spread):
    random, tags = np.random.default_rng(0), ["O", "B-A", "I-A", "B-B", "I-B"]
    truth, noise = random.choice(tags, (2, 1200))
    pred = np.where(random.random(1200) < 0.2, noise, truth)
    frame = pd.DataFrame({"sentence_id": np.arange(1200) % 100, "truth": truth, "pred": pred})
    ours = evaluate(data=spread(frame), mistakes=2)
    expected = evaluate(*(column.reshape(12, 100).T.tolist() for column in (truth, pred)))
    np.testing.assert_allclose(figures(ours), figures(expected), 1e-8)
    assert [r[1:] for r in ours.results.entities] == [r[1:] for r in expected.results.entities]
    with pytest.raises(InputError, match="Call that sentence_id"):
        evaluate(data=spread(frame[["truth", "pred"]]))
