"""States for a channel: clusters of the scores of Y and A."""

import warnings
from dataclasses import replace

import torch
from torch import Tensor

from invrep.encoders import NearestCentroid
from invrep.variables import DataSchema

MAX_ITERATIONS = 30  # of k-means


def fit_quantizer(
    scores: Tensor, schema: DataSchema | None, state_count: int, seed: int
) -> NearestCentroid:
    """Cluster scores by k-means.

    Args:
        scores: [n, column], in float64.
        schema: The labels whose class probabilities or means the scores are. Probabilities are
            compared by the Hellinger distance. With None, the distance is Euclidean.
        state_count: The maximum number of clusters.
        seed: The seed of the initial centroids.

    Raises:
        FloatingPointError: A score is not finite.
    """
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    if not scores.isfinite().all():
        raise FloatingPointError("the scores hold NaN or infinity")
    variables = schema.variables if schema else ()
    root = [v.class_count is not None for v in variables for _ in range(v.output_count)]
    quantizer = NearestCentroid(scores[:0], scores.new_ones(scores.shape[1]), root or False)
    clusters = KMeans(
        min(state_count, len(scores)), max_iter=MAX_ITERATIONS, random_state=seed % 2**31
    )
    # It warns if the scores take fewer values than there are clusters, which is harmless.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        clusters.fit(quantizer.embed(scores).numpy())
    return replace(quantizer, centres=torch.from_numpy(clusters.cluster_centers_).unique(dim=0))
