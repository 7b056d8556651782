"""The text of `classification_report`, character for character."""

import numpy as np
import pytest
import sklearn.metrics as sk
from metrics import catalogue

from fourfold import metrics as m

pytestmark = pytest.mark.filterwarnings("ignore")
WEIGHTS = np.random.default_rng(0).random(catalogue.ROWS)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (catalogue.classes, {"sample_weight": WEIGHTS}),
        (catalogue.classes, {"sample_weight": np.arange(catalogue.ROWS)}),
        (catalogue.classes, {"labels": [3, 9], "target_names": ["three", "a very long name"]}),
        (catalogue.label_sets, {"digits": 14}),
        (catalogue.label_sets, {"labels": [2], "sample_weight": np.arange(catalogue.ROWS)}),
        (lambda rng: ([0, 0, 1], [1, 1, 0]), {}),
    ],
)
def test_the_text_is_scikit_learn_s(make, options):
    columns = make(np.random.default_rng(1))
    want = sk.classification_report(*columns, **options)
    assert m.classification_report(*columns, **options) == want
