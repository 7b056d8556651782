"""Real Dask and Spark clusters on 127.0.0.1. Their tests skip unless the engine is installed."""

import pandas as pd
import pytest
import samples


@pytest.fixture(params=["binary", "multiclass", "regression"])
def case(request):
    """A frame sorted by its truth, so that partitions see different classes, and arguments."""
    make, arguments = samples.SETUPS[request.param]
    data = make(3000)
    if request.param == "multiclass":
        for model in ("pa", "pb"):
            data |= {f"{model}_c{k}": column for k, column in enumerate(data.pop(model).T)}
        arguments = arguments | {"score": ["pa_*", "pb_*"]}
    frame = pd.DataFrame(data).sort_values("y", ignore_index=True)
    return frame, arguments | {"truth": "y", "by": "site", "weight": "w"}
