"""What the survey parser needs to know about the language in which a prompt was asked."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReplyLanguage:
    """The language of a prompt, and the texts of its frame that a reply may repeat."""

    code: str = "en"
    headings: tuple[str, ...] = ()  # they introduce the answer, as "Answer:" does
    option_meaning: str = ""  # the template "{code} represents {label}"
    refusals: tuple[str, ...] = ()  # in addition to those of the built-in languages

    @property
    def base_code(self) -> str:
        """The code without a region or script: "pt" for "pt-BR"."""
        return self.code.partition("-")[0].lower()


ENGLISH = ReplyLanguage()
