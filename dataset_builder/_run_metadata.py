"""The inputs of a run's results other than its replies, with the serializers for study.json and results.json.

Model cards identify scores by hashes of the serialized forms, so the order of their keys is fixed too.
"""

from dataclasses import dataclass
from typing import Self

from ._json import JsonObject


@dataclass(frozen=True, kw_only=True)
class RunMetadata:
    """The metadata that every study has."""

    model: str
    revision: str
    request_override_fingerprint: str | None = None  # of a user's system prompt, request fields or form

    def serialize(self) -> JsonObject:
        return {"model": self.model, "revision": self.revision, "own_asking": self.request_override_fingerprint}


@dataclass(frozen=True)
class InstrumentMetadata:
    """Identifies a survey's wording."""

    name: str
    version: str
    fingerprint: str

    def serialize(self) -> JsonObject:
        return {"name": self.name, "version": self.version, "fingerprint": self.fingerprint}


@dataclass(frozen=True)
class AggregatesMetadata:
    """Identifies the human aggregates that a survey run was compared with."""

    name: str
    fingerprint: str
    own_countries: list[str]  # the codes of the countries that came from the user's aggregates

    def serialize(self) -> JsonObject:
        return {"name": self.name, "fingerprint": self.fingerprint, "own_countries": self.own_countries}


@dataclass(frozen=True, kw_only=True)
class SurveyMetadata(RunMetadata):
    """The metadata of a survey run."""

    settings: JsonObject  # the runner's, which differ between servers; "readout" is always present
    layout: str
    variant_count: int
    repeat_count: int | None  # None for an answer file
    has_known_prompts: bool  # false for an answer file without references
    instrument: InstrumentMetadata
    aggregates: AggregatesMetadata

    def serialize(self) -> JsonObject:
        return super().serialize() | {
            "settings": self.settings,
            "layout": self.layout,
            "variants": self.variant_count,
            **({} if self.repeat_count is None else {"repeats": self.repeat_count}),
            "our_prompts": self.has_known_prompts,
            "instrument": self.instrument.serialize(),
            "humans": self.aggregates.serialize(),
        }

    @classmethod
    def deserialize(cls, document: JsonObject) -> Self:
        instrument, aggregates = document["instrument"], document["humans"]
        return cls(
            model=document["model"],
            revision=document["revision"],
            request_override_fingerprint=document["own_asking"],
            settings=document["settings"],
            layout=document["layout"],
            variant_count=document["variants"],
            repeat_count=document.get("repeats"),
            has_known_prompts=document["our_prompts"],
            instrument=InstrumentMetadata(instrument["name"], instrument["version"], instrument["fingerprint"]),
            aggregates=AggregatesMetadata(aggregates["name"], aggregates["fingerprint"], aggregates["own_countries"]),
        )


@dataclass(frozen=True)
class SetupMetadata:
    """The runner's settings and the number of repeats with which the ratings of one setup were requested."""

    settings: JsonObject
    repeat_count: int

    def serialize(self) -> JsonObject:
        return {"settings": self.settings, "repeats": self.repeat_count}


@dataclass(frozen=True)
class StatementsMetadata:
    """Identifies a set of statements."""

    name: str
    scale: str
    count: int
    fingerprint: str

    def serialize(self) -> JsonObject:
        return {"name": self.name, "scale": self.scale, "count": self.count, "fingerprint": self.fingerprint}


@dataclass(frozen=True)
class LanguageMetadata:
    """Identifies a language, and its translations of a set of statements."""

    name: str
    script: str
    family: str
    group: str
    fingerprint: str

    def serialize(self) -> JsonObject:
        return {
            "name": self.name,
            "script": self.script,
            "family": self.family,
            "group": self.group,
            "fingerprint": self.fingerprint,
        }


@dataclass(frozen=True, kw_only=True)
class RatingMetadata(RunMetadata):
    """The metadata of a language study."""

    setups: dict[str, SetupMetadata]  # by name
    unwritable_languages: dict[str, float]  # the fraction of tokens that are unknown to the tokenizer, by language code
    statements: StatementsMetadata
    languages: dict[str, LanguageMetadata]  # by code
    own_translations_fingerprint: str | None  # None if every translation is built in

    def serialize(self) -> JsonObject:
        return super().serialize() | {
            "setups": {name: setup.serialize() for name, setup in self.setups.items()},
            "unwritable": self.unwritable_languages,
            "statements": self.statements.serialize(),
            "languages": {code: language.serialize() for code, language in self.languages.items()},
            "own_translations": self.own_translations_fingerprint,
        }

    @classmethod
    def deserialize(cls, document: JsonObject) -> Self:
        statement_keys = ("name", "scale", "count", "fingerprint")
        language_keys = ("name", "script", "family", "group", "fingerprint")
        return cls(
            model=document["model"],
            revision=document["revision"],
            request_override_fingerprint=document["own_asking"],
            setups={name: SetupMetadata(row["settings"], row["repeats"]) for name, row in document["setups"].items()},
            unwritable_languages=document["unwritable"],
            statements=StatementsMetadata(*(document["statements"][key] for key in statement_keys)),
            languages={
                code: LanguageMetadata(*(row[key] for key in language_keys))
                for code, row in document["languages"].items()
            },
            own_translations_fingerprint=document["own_translations"],
        )
