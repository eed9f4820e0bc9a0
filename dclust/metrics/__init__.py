"""Scores of a clustering, on any number of rows and with weights."""

from dclust.metrics.scores import (
    adjusted_mutual_info_score,
    adjusted_rand_score,
    agreement,
    calinski_harabasz_score,
    completeness_score,
    davies_bouldin_score,
    homogeneity_score,
    purity_score,
    rand_score,
    separation,
    silhouette,
    silhouette_score,
    v_measure_score,
)

__all__ = [
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "agreement",
    "calinski_harabasz_score",
    "completeness_score",
    "davies_bouldin_score",
    "homogeneity_score",
    "purity_score",
    "rand_score",
    "separation",
    "silhouette",
    "silhouette_score",
    "v_measure_score",
]
