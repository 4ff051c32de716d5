"""Proposes a run's scores to a model's repository."""

from collections.abc import Mapping
from pathlib import Path

from ...dataset_builder._json import JsonObject
from ._client import list_file_names, open_hub_api
from ._eval_results import merge_eval_results
from ._model_card import add_result_to_card
from ._upload import PushOutcome

_TITLE = "Add whosevalues results"
_DESCRIPTION = (
    "Adds scores from whosevalues to `model-index`. The card's text and other results are unchanged. "
    "Each score's arguments hold its interval and baseline. None is a measure of quality."
)


def propose_scores(model_id: str, result: JsonObject, eval_results_files: Mapping[str, str]) -> PushOutcome:
    """Open a pull request, or add a commit to this account's open one. Nothing is sent if no file changes.

    Args:
        model_id: The model's repository.
        result: The entry to add to the results of the card's `model-index`.
        eval_results_files: The text of `.eval_results` files by path, to merge with those in the repository.

    Returns:
        The pull request's URL and the files that changed.
    """
    from huggingface_hub import CommitOperationAdd

    with open_hub_api(model_id) as api:
        open_pull_requests = api.get_repo_discussions(
            model_id, author=api.whoami()["name"], discussion_type="pull_request", discussion_status="open"
        )
        pull_request = next((candidate for candidate in open_pull_requests if candidate.title == _TITLE), None)
        revision = pull_request.git_reference if pull_request else "main"
        repo_info = api.repo_info(model_id, revision=revision)

        old_texts = dict.fromkeys(["README.md", *eval_results_files], "")
        for name in old_texts.keys() & list_file_names(repo_info):
            # read_text would convert the line ends.
            old_texts[name] = Path(api.hf_hub_download(model_id, name, revision=repo_info.sha)).read_bytes().decode()
        new_texts = {"README.md": add_result_to_card(old_texts["README.md"], model_id, result)}
        new_texts |= {name: merge_eval_results(old_texts[name], text) for name, text in eval_results_files.items()}
        changed_names = [name for name, text in new_texts.items() if text != old_texts[name]]

        url = pull_request.url if pull_request else None
        if changed_names:
            commit = api.create_commit(
                model_id,
                [CommitOperationAdd(name, new_texts[name].encode()) for name in changed_names],
                commit_message=_TITLE,
                commit_description=_DESCRIPTION,
                revision=revision,
                create_pr=not pull_request,
                parent_commit=repo_info.sha,
            )
            url = url or commit.pr_url
    return PushOutcome(url, changed_names, deleted_files=[])
