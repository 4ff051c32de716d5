"""Prevents another run, or a narrower state of the same run, from replacing a run on the Hub."""

import math

from ...cards.hub._client import download_dataset
from ...dataset_builder._errors import WhoseValuesError
from ...dataset_builder.io._fingerprint import compute_fingerprint
from ..run._spec import SPEC_FILE, RunSpec, read_specs

# The keys of the serialized metadata that do not change when a run is extended. A study need not have all of them.
# Published manifests hold the hash of their values, so neither the keys nor their order may change.
_RUN_ID_KEYS = ("model", "revision", "settings", "instrument", "statements", "own_asking")


def compute_run_id(spec: RunSpec) -> str:
    """Return the id that the manifest of a published run stores. It stays the same when the run is extended."""
    metadata = spec.study.metadata.serialize()
    return f"run {compute_fingerprint([metadata.get(key) for key in _RUN_ID_KEYS])[:12]}"


def check_not_narrower(spec: RunSpec, repo_id: str, revision: str) -> None:
    """Raise `WhoseValuesError` if `spec` lacks replies or results of the run in the dataset `repo_id` at `revision`."""
    published_spec = read_specs(download_dataset(repo_id, revision, [SPEC_FILE]))[-1]
    if missing_keys := set(published_spec.keys) - set(spec.keys):
        raise WhoseValuesError(
            f"The dataset {repo_id} holds {len(missing_keys):,} replies that this run lacks, and publishing would "
            "delete them. Repeat the run with options that cover both, or set repo (--repo) to another dataset."
        )
    comparison_count, published_count = _count_comparisons(spec), _count_comparisons(published_spec)
    if comparison_count < published_count:
        raise WhoseValuesError(
            f"The dataset {repo_id} has results for {published_count:,} comparisons, and this run shows "
            f"{comparison_count:,}. Widen the selection with `whosevalues report`, or set repo (--repo) to another "
            "dataset."
        )


def _count_comparisons(spec: RunSpec) -> int:
    """Return the number of combinations of the options that select several values, such as country and category."""
    options = spec.study.serialize().options
    return math.prod(len(value) for value in options.values() if isinstance(value, list | tuple))
