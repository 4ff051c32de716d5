"""All metrics of one setup: a named prompt configuration of the language study, such as `rating-last`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from ...dataset_builder._json import JsonObject
from ...dataset_builder.ratings._answers import RatingAnswer
from ...dataset_builder.ratings._prompts import RatingSetup
from ...dataset_builder.translations._languages import Language
from ._language_effect import LanguageEffect, compute_language_effect
from ._ratings import Ratings, collect_ratings
from ._reply_quality import ReplyQuality, compute_reply_quality
from ._wording_floor import Wordings


@dataclass(frozen=True)
class SetupResult:
    """The answers and metrics of one setup of the language study.

    Args:
        setup: The prompt configuration.
        settings: The readout and sampling settings, as the run stores them.
        effect: The metrics and tests, which docs/languages.md defines.
        answers: Every parsed reply, including those to back-translations.
        ratings: The ratings in each language, as an array.

    Example:
        >>> from whosevalues.studies import load_run
        >>> load_run("runs/my-model-languages").setups["default"].effect.beyond_wording  # doctest: +SKIP
    """

    setup: RatingSetup
    settings: JsonObject
    effect: LanguageEffect = field(repr=False)
    answers: list[RatingAnswer] = field(repr=False)
    ratings: Ratings = field(repr=False)

    @classmethod
    def from_answers(
        cls,
        setup: RatingSetup,
        settings: JsonObject,
        answers: list[RatingAnswer],
        languages: Iterable[Language],
        seed: int,
        wordings: Wordings,
    ) -> Self:
        """Compute the metrics of `answers`.

        Args:
            setup: The prompt configuration.
            settings: The stored settings. A `temperature` other than 0 enables the sampling floor.
            answers: The parsed replies.
            languages: The source of the group and family labels for the permutation tests.
            seed: Seeds every interval and permutation.
            wordings: The text of each back-translation. One that is absent does not enter the wording floor.

        Returns:
            The result for `setup`.

        Example:
            >>> english = RatingAnswer("a", "en", "en", False, 0, "valid", 3)
            >>> german = RatingAnswer("a", "de", "de", False, 0, "valid", 7)
            >>> SetupResult.from_answers(RatingSetup("default"), {}, [english, german], [], 42, {}).effect.figures.d_s
            2.0
        """
        languages = list(languages)
        direct_answers = [answer for answer in answers if not answer.back_translated]
        # In the wording floor, English is its own back-translation.
        english_answers = [answer for answer in answers if answer.back_translated or answer.language == "en"]
        has_back_translations = len(direct_answers) < len(answers)
        ratings = _collect_parsed_ratings(direct_answers)
        effect = compute_language_effect(
            ratings,
            _collect_parsed_ratings(english_answers) if has_back_translations else None,
            wordings=wordings,
            is_sampled=settings.get("temperature", 0) != 0,
            groups={language.code: language.group for language in languages},
            families={language.code: language.family for language in languages},
            seed=seed,
        )
        return cls(setup, settings, effect, answers, ratings)

    @cached_property
    def answers_by_language(self) -> dict[str, list[RatingAnswer]]:
        """`answers` by language code, without those to back-translations."""
        grouped_answers = defaultdict(list)
        for answer in self.answers:
            if not answer.back_translated:
                grouped_answers[answer.language].append(answer)
        return dict(grouped_answers)

    @cached_property
    def replies(self) -> dict[str, ReplyQuality]:
        """The reply statistics by language code."""
        return {language: compute_reply_quality(answers) for language, answers in self.answers_by_language.items()}


def _collect_parsed_ratings(answers: Sequence[RatingAnswer]) -> Ratings:
    return collect_ratings(
        [answer.item for answer in answers],
        [answer.language for answer in answers],
        [answer.value for answer in answers],
        [answer.repeat for answer in answers],
    )
