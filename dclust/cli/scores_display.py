"""The scores of a model as text for a terminal."""

from dclust.batch.evaluating import Evaluation
from dclust.cli.display import show_account
from dclust.cli.grids import grid, largest_clusters, show_grids

_SCORES = {
    "sse": "lower is better",
    "mean_distortion": "the SSE for each row",
    "silhouette": "-1 to 1, higher is better",
    "calinski_harabasz": "higher is better",
    "davies_bouldin": "lower is better",
    "homogeneity": "1 if each cluster has one class",
    "completeness": "1 if each class has one cluster",
    "v_measure": "the harmonic mean of those two",
    "rand": "the share of pairs that agree",
    "adjusted_rand": "0 by chance, 1 at best",
    "adjusted_mutual_info": "0 by chance, 1 at best",
    "purity": "the share in each cluster's main class",
}


def show_scores(scores: Evaluation) -> None:
    print(f"{scores.rows:,} rows in {scores.k:,} clusters.")
    show_account(scores.account)
    if scores.noise:
        meaning = "a class of their own against the truth, and left out otherwise"
        print(f"{scores.noise:,} rows are noise: {meaning}.")
    if scores.dropped:
        print(f"{scores.dropped:,} rows lack a value, and are left out.")
    if scores.truth and scores.truth.without_truth:
        print(f"{scores.truth.without_truth:,} rows have no true class.")

    meanings = dict(_SCORES)
    if error := scores.silhouette_standard_error:
        meanings["silhouette"] += f"; ± {error:.2g}, from {scores.silhouette_rows:,} rows"
    values = scores.to_json()
    for name, meaning in meanings.items():
        if name in values:
            value = "undefined" if values[name] is None else f"{values[name]:.6g}"
            print(f"  {name:<22}{value:>12}  {meaning}")

    lines = []
    for index in largest_clusters(scores.sizes):
        silhouette = scores.silhouettes[index]
        score = "" if silhouette is None else f"{silhouette:.3f}"
        lines.append([str(scores.cluster_ids[index]), f"{scores.sizes[index]:,}", score])
    show_grids(grid(["cluster", "rows", "silhouette"], lines))
