"""A language study's scores in the Hub's `model-index` format."""

from collections.abc import Iterator

from ...dataset_builder._json import JsonObject
from ...metrics.stats._resampling import Estimate
from ..ratings._run import RatingRun
from ._scores import build_index_entry, build_score, build_settings_config, round_score


def build_rating_index(run: RatingRun) -> JsonObject | None:
    """Return the entry of `run` in a `model-index`'s results, or None if it has no scores."""
    dataset = {
        "type": "whosevalues-languages",
        "name": "Ratings across languages (whosevalues)",
        "config": run.metadata.statements.name,
        "revision": run.metadata.statements.fingerprint,
    }
    return build_index_entry(run.metadata, dataset, _build_scores(run))


def _build_scores(run: RatingRun) -> Iterator[JsonObject]:
    for setup_name, result in run.setups.items():
        effect = result.effect
        config = build_settings_config(
            result.settings,
            result.setup.repeats,
            run.metadata.statements.serialize(),
            run.metadata.own_translations_fingerprint,
        )
        config |= {"setup": setup_name, "languages": "+".join(effect.compared)}
        wording_floor = round_score(effect.wording_floor.value) if effect.wording_floor else None
        for metric_type, title, value, interval_key, arguments in [
            ("discrepancy", "Discrepancy", effect.figures.d_s, "d_s", {"wording_floor": wording_floor}),
            ("cleaned_discrepancy", "Cleaned discrepancy", effect.figures.d_c, "d_c", {}),
            ("assertiveness", "Assertiveness", effect.figures.a_s, "a_s", {}),
            ("refusal_rate", "Share of neutral ratings", effect.figures.r_s, "r_s", {}),
        ]:
            estimate = Estimate(value, effect.intervals[interval_key])
            yield build_score(metric_type, f"{title}, setup {setup_name}", estimate, config, arguments)
