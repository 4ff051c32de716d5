"""Calls the Hub's API, and translates its errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...dataset_builder._errors import WhoseValuesError, format_single_line

if TYPE_CHECKING:
    from huggingface_hub import HfApi


@contextmanager
def open_hub_api(subject: str) -> Iterator[HfApi]:
    """Provide a client whose errors become `WhoseValuesError`s that name `subject`, such as a repository id."""
    import httpx2
    from huggingface_hub import HfApi, errors

    try:
        yield HfApi()
    except errors.LocalTokenNotFoundError:
        raise WhoseValuesError("Sign in to the Hub first, with `hf auth login` or HF_TOKEN.") from None
    except errors.RepositoryNotFoundError, errors.RevisionNotFoundError:
        raise WhoseValuesError(
            f"The Hub has no {subject} that you can access. Check the name, and sign in with `hf auth login`."
        ) from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        reason = format_single_line(error.server_message or "no reason given")
        hint = " Sign in with a token that has write access." if status in (401, 403) else ""
        raise WhoseValuesError(f"The Hub returned HTTP {status} for {subject}: {reason}.{hint}") from None
    except (
        httpx2.HTTPError,
        errors.OfflineModeIsEnabled,
        errors.LocalEntryNotFoundError,
        errors.HFValidationError,
    ) as error:
        raise WhoseValuesError(f"The Hub cannot be reached for {subject}: {format_single_line(error)}") from None
    except WhoseValuesError:
        raise
    except ValueError as error:  # the client raises this for a card that the Hub rejects
        raise WhoseValuesError(f"The Hub refused the files for {subject}: {format_single_line(error)}") from None


def check_repo_id(repo_id: str, parameter: str) -> None:
    """Raise `WhoseValuesError` if `repo_id` is malformed. `parameter` names its source, such as "repo (--repo)"."""
    from huggingface_hub.utils import validate_repo_id  # pyright: ignore[reportPrivateImportUsage]

    try:
        validate_repo_id(repo_id)
    except ValueError:
        raise WhoseValuesError(
            f"Invalid {parameter}: {repo_id[:100]!r} is not a Hub id, which is OWNER/NAME in letters, digits and - _ ."
        ) from None


def fetch_account_name() -> str:
    """Return the name of the Hub account that is signed in."""
    with open_hub_api("your account") as api:
        return api.whoami()["name"]


def list_file_names(repo_info: Any) -> set[str]:
    """Return the paths of the files in `repo_info`, which is a result of `HfApi.repo_info`."""
    return {sibling.rfilename for sibling in repo_info.siblings}


def download_dataset(repo_id: str, revision: str | None, file_names: list[str]) -> Path:
    """Download `file_names` from one commit of the dataset `repo_id`, and return their directory in the cache."""
    with open_hub_api(repo_id) as api:
        repo_info = api.repo_info(repo_id, repo_type="dataset", revision=revision)
        if not list_file_names(repo_info) >= set(file_names):
            raise WhoseValuesError(f"The dataset {repo_id} is not a run that `whosevalues publish` pushed.")
        paths = [api.hf_hub_download(repo_id, name, repo_type="dataset", revision=repo_info.sha) for name in file_names]
    return Path(paths[0]).parent
