"""The base class of every study's result."""

from dataclasses import dataclass
from pathlib import Path

from rich.console import Group, RenderableType

from ...cards._document import Report
from ...cards._result_card import render_result_card
from ...cards._terminal import render_plain_text
from ...dataset_builder._errors import WhoseValuesError
from ...dataset_builder._json import JsonObject
from ._outputs import Reportable
from ._spec import INCOMPLETE_DIRECTORY, SPEC_FILE, RunSpec


@dataclass(frozen=True)
class RunContext:
    """Where a result comes from, and where it belongs."""

    spec: RunSpec
    output_directory: Path
    source_directory: Path | None  # None for a file of answers
    other_specs: tuple[RunSpec, ...] = ()

    def create_missing_error(self, subject: str) -> WhoseValuesError:
        """Return the error for scoring `subject`, such as a category, of which the spec has no answers."""
        message = f"{self.spec.study.metadata.model} was not asked about {subject}."
        if self.source_directory and (path := self.source_directory / INCOMPLETE_DIRECTORY / SPEC_FILE).exists():
            message += f" The replies of commands with failed requests are scored in {path.parent}."
        return WhoseValuesError(" ".join([message, *self.describe_other_specs()]))

    def describe_other_specs(self) -> list[str]:
        """Return a sentence on the other replies in the run directory, if there are any."""
        descriptions = "; ".join(spec.describe() for spec in self.other_specs)
        return [f"The run also holds replies that `report --select` scores: {descriptions}."] if descriptions else []


def check_complete(spec: RunSpec, option: str) -> None:
    """Raise `WhoseValuesError` if a request in `spec` got no reply. `option` is the parameter that needs them all."""
    if spec.scored_failure_count:
        raise WhoseValuesError(
            f"{option} needs a complete run, but {spec.scored_failure_count:,} of {len(spec.entries):,} requests "
            "got no reply. Repeat the run's commands to send them again."
        )


class RunResult(Reportable):
    """The result of one run. A subclass is a dataclass with the field `context`, and adds its metrics to the JSON."""

    context: RunContext

    @property
    def folder(self) -> Path:
        """The run directory."""
        return self.context.output_directory

    def build_model_index(self) -> JsonObject | None:
        """Collect the scores that the card's header lists.

        Returns:
            The run's entry in a `model-index`, or None if it has no scores.

        Example:
            >>> result.build_model_index()["metrics"]  # doctest: +SKIP
        """
        return None

    def build_card(self, metadata: JsonObject | None = None) -> dict[str, str | bytes]:
        # Tools read `model-index` without the card's text, so an incomplete run has none.
        entry = None if self.context.spec.scored_failure_count else self.build_model_index()
        model_index = {"model-index": [{"name": self.context.spec.study.metadata.model, "results": [entry]}]}
        return render_result_card(self._report, (metadata or {}) | (model_index if entry else {}))

    def _serialize_content(self) -> JsonObject:
        # By this metadata, `publish` finds the spec whose results a run directory shows.
        study = self.context.spec.study
        return {"study": study.name, **study.metadata.serialize()}

    def _build_report(self, for_export: bool, /) -> Report:
        return self.context.spec.study.build_report(self, for_export)

    def _render_summary(self) -> RenderableType:
        return Group(*map(render_plain_text, [self._report.title, *self._report.findings]))

    def __rich__(self) -> Group:
        return Group(
            self._render_summary(),
            "",
            self._format_location(),
            *map(render_plain_text, self.context.describe_other_specs()),
        )
