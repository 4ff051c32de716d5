"""Identifies the model and the settings behind a set of replies."""

import json
from dataclasses import dataclass
from typing import Self

from ...dataset_builder._json import JsonObject
from ...dataset_builder._run_metadata import RunMetadata
from ...dataset_builder.io._fingerprint import compute_fingerprint
from ...runners._model_options import ModelOptions
from ...runners._runner import Runner
from ...runners._sampling import Sampling

_MAIN_SETTINGS = ("readout", "temperature", "seed", "dtype")


@dataclass(frozen=True, kw_only=True)
class ModelMetadata(RunMetadata):
    """All that can change a model's reply to a prompt. A study with one readout needs no other metadata."""

    settings: JsonObject

    def serialize(self) -> JsonObject:
        return super().serialize() | {"settings": self.settings}

    @classmethod
    def deserialize(cls, document: JsonObject) -> Self:
        return cls(
            model=document["model"],
            revision=document["revision"],
            request_override_fingerprint=document["own_asking"],
            settings=document["settings"],
        )


def describe_model(runner: Runner, sampling: Sampling | None, options: ModelOptions) -> ModelMetadata:
    """Return the metadata of the replies that `runner`, opened with `options`, gives under `sampling`."""
    description = runner.describe_model(sampling)
    return ModelMetadata(
        model=description["model"],
        revision=description["revision"],
        request_override_fingerprint=_hash_request_overrides(options),
        settings=json.loads(json.dumps(description["settings"])),  # so that they equal their stored form
    )


def describe_settings(settings: JsonObject, request_override_fingerprint: str | None) -> str:
    """Return the main `settings` of a run, and a hash that distinguishes all others."""
    main_settings = [f"{name} {settings[name]}" for name in _MAIN_SETTINGS if name in settings]
    settings_hash = compute_fingerprint([sorted(settings.items()), request_override_fingerprint])[:8]
    return ", ".join([*main_settings, f"settings {settings_hash}"])


def _hash_request_overrides(options: ModelOptions) -> str | None:
    """Return a fingerprint of the options that change the requests, or None if none is set."""
    overrides = [
        options.get("system_prompt"),
        sorted(dict(options.get("extra") or {}).items()),
        options.get("omit"),
        str(options.get("form")).lower() == "completion",
    ]
    return compute_fingerprint(overrides)[:8] if any(overrides) else None
