"""The names of `sklearn.metrics` that we leave to scikit-learn. No metric of ours passes here."""

from __future__ import annotations

from importlib import import_module
from typing import Any

_NAMES = """
    ConfusionMatrixDisplay DetCurveDisplay DistanceMetric PrecisionRecallDisplay
    PredictionErrorDisplay RocCurveDisplay adjusted_mutual_info_score adjusted_rand_score
    calinski_harabasz_score check_scoring cluster completeness_score consensus_score
    davies_bouldin_score euclidean_distances fowlkes_mallows_score get_scorer get_scorer_names
    homogeneity_completeness_v_measure homogeneity_score make_scorer mutual_info_score
    nan_euclidean_distances normalized_mutual_info_score pair_confusion_matrix
    pairwise pairwise_distances pairwise_distances_argmin pairwise_distances_argmin_min
    pairwise_distances_chunked pairwise_kernels rand_score silhouette_samples silhouette_score
    v_measure_score
"""
FORWARDED = frozenset(_NAMES.split())


def forwarded(name: str) -> Any:
    """scikit-learn's own object of this name, imported on first use."""
    if name not in FORWARDED:
        raise AttributeError(f"module 'fourfold.metrics' has no attribute {name!r}")
    try:
        return getattr(import_module("sklearn.metrics"), name)
    except (ImportError, AttributeError) as error:
        raise ImportError(
            f"fourfold leaves {name} to scikit-learn, and found no version that has it. "
            "Install one with: pip install --upgrade scikit-learn"
        ) from error
