"""Distances between languages, their hierarchical clustering, and a test of whether related languages are closer."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..stats._arrays import compute_nan_mean
from ..stats._resampling import compute_one_sided_p_value
from ._ratings import Ratings, compute_balanced_means

_PERMUTATION_COUNT = 9999


@dataclass(frozen=True)
class ClusterMerge:
    """One step of agglomerative clustering. `left` and `right` are the language codes of the merged clusters."""

    left: list[str]
    right: list[str]
    distance: float


@dataclass(frozen=True)
class PermutationTestResult:
    """The result of `compute_closeness_test`."""

    within: float  # the mean distance between languages with the same label
    between: float  # the mean distance between languages with different labels
    p: float
    languages: int  # the number of languages with a label


def compute_language_distances(means: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the root mean square difference between each two columns of `means`, over the rows that both have."""
    return np.array([np.sqrt(compute_nan_mean((means - column[:, None]) ** 2, axis=0)) for column in means.T])


def cluster_languages(distances: NDArray[np.float64], languages: list[str]) -> list[ClusterMerge] | None:
    """Return the merges of average linkage on the matrix `distances`, nearest first.

    Return None with under two `languages`, if a distance is undefined, or if all are zero.
    """
    if len(languages) < 2 or not np.isfinite(distances).all() or not distances.any():
        return None
    # scikit-learn's AgglomerativeClustering calls this same function, and takes longer to import.
    from scipy.cluster.hierarchy import linkage

    clusters, merges = [[language] for language in languages], []
    for left_index, right_index, distance, _ in linkage(distances[np.triu_indices(len(languages), 1)], "average"):
        merge = ClusterMerge(clusters[int(left_index)], clusters[int(right_index)], float(distance))
        merges.append(merge)
        clusters.append(merge.left + merge.right)
    return merges


def compute_closeness_test(
    ratings: Ratings, labels: Mapping[str, str], rng: np.random.Generator
) -> PermutationTestResult | None:
    """Test by permutation, one-sided, whether languages with equal `labels` are closer together than others.

    Languages without a label are excluded. Return `None` unless there are pairs both within and between labels.
    """
    ratings = ratings.select_cells([language for language in ratings.languages if labels.get(language)])
    label_ids = np.unique([labels[language] for language in ratings.languages], return_inverse=True)[1]
    rows, columns = np.triu_indices(len(label_ids), 1)
    is_within = label_ids[rows] == label_ids[columns]
    if is_within.all() or not is_within.any():
        return None
    distances = compute_language_distances(ratings.means)[rows, columns]
    if not np.isfinite(distances).all():
        return None
    balanced_distances = compute_language_distances(compute_balanced_means(ratings))[rows, columns]
    permuted_ids = rng.permuted(np.tile(label_ids, (_PERMUTATION_COUNT, 1)), axis=1)
    # Every permutation has equally many pairs within labels, so the sum of their distances can replace the mean.
    null_sums = (permuted_ids[:, rows] == permuted_ids[:, columns]) @ balanced_distances
    return PermutationTestResult(
        within=float(distances[is_within].mean()),
        between=float(distances[~is_within].mean()),
        p=compute_one_sided_p_value(-float(is_within @ balanced_distances), -null_sums),
        languages=len(label_ids),
    )
