"""Pushes the files that differ to a Hub repository, without overwriting files that were added or edited there."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ...dataset_builder._errors import WhoseValuesError
from ...dataset_builder.io._output_directory import is_card
from ._client import list_file_names, open_hub_api
from ._manifest import MANIFEST_FILE, Manifest

if TYPE_CHECKING:
    from huggingface_hub import HfApi, RepoFile


type FileContent = Path | bytes

_SPACE_TEMPLATE_FILES = {"README.md", "index.html", "style.css"}  # the Hub adds these to a new static Space
_COMMIT_TITLE = "Publish with whosevalues"


@dataclass(frozen=True)
class Upload:
    """The files to publish in one repository."""

    repo_id: str
    repo_type: str  # "dataset" or "space"
    content_id: str  # stored in the manifest; a repository with another one is never replaced
    files: Mapping[str, FileContent]  # by path in the repository

    @cached_property
    def hashes(self) -> dict[str, str | None]:
        """The SHA-256 of each file, by name."""
        return {name: hashlib.sha256(_read_content(self.files[name])).hexdigest() for name in sorted(self.files)}

    @property
    def files_with_manifest(self) -> dict[str, FileContent]:
        manifest = Manifest(content_id=self.content_id, files=sorted(self.files), sha256=self.hashes)
        return {**self.files, MANIFEST_FILE: manifest.to_bytes()}

    @property
    def file_sizes(self) -> dict[str, int]:
        """The size in bytes of each file, including the manifest."""
        return {name: _get_size(content) for name, content in self.files_with_manifest.items()}


@dataclass(frozen=True)
class RemoteState:
    """The state of a repository, as `check_repository` determined it."""

    revision: str | None = None  # the commit that was checked; None if nothing was published there
    obsolete_files: tuple[str, ...] = ()  # published earlier, unedited, and not in the upload
    edited_cards: tuple[str, ...] = ()  # not replaced, since their generated text is unchanged


@dataclass(frozen=True)
class PushOutcome:
    """What a push changed on the Hub."""

    url: str | None  # of the repository or pull request; None if no pull request was needed
    changed_files: list[str]
    deleted_files: list[str]


def check_repository(upload: Upload, allow_public: bool) -> RemoteState:
    """Raise `WhoseValuesError` if `upload` would overwrite a file that was added or edited on the Hub.

    Args:
        upload: The files and their repository, which need not exist.
        allow_public: Whether an existing public repository is allowed.

    Returns:
        The state to pass to `push_upload`.
    """
    repo_id, repo_type = upload.repo_id, upload.repo_type
    with open_hub_api(repo_id) as api:
        if not api.repo_exists(repo_id, repo_type=repo_type):
            return RemoteState()
        repo_info = api.repo_info(repo_id, repo_type=repo_type)
        revision = repo_info.sha or "main"
        file_names = list_file_names(repo_info) - {".gitattributes"}
        manifest = (
            Manifest.parse(_download_file(api, upload, MANIFEST_FILE, revision))
            if MANIFEST_FILE in file_names
            else None
        )
        is_template = (
            repo_type == "space"
            and file_names == _SPACE_TEMPLATE_FILES
            and len(api.list_repo_commits(repo_id, repo_type=repo_type)) == 1
        )
        if file_names and not is_template and (not manifest or manifest.content_id != upload.content_id):
            raise WhoseValuesError(
                f"The {repo_type} {repo_id} exists and holds something else. Choose another name or owner."
            )
        if not (repo_info.private or allow_public):
            raise WhoseValuesError(f"The {repo_type} {repo_id} is public. Set public (--public) to publish there.")
        return _compare_files(api, upload, manifest, revision) if manifest else RemoteState()


def push_upload(upload: Upload, remote: RemoteState, public: bool) -> tuple[PushOutcome, bool]:
    """Push the files of `upload` that differ, in one commit or none.

    Args:
        upload: The files and their repository, which is created if necessary.
        remote: The result of `check_repository` for `upload`.
        public: Whether a new repository is public. An existing private repository stays private.

    Returns:
        The changes, and whether the repository is private.
    """
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete

    repo_id, repo_type = upload.repo_id, upload.repo_type
    with open_hub_api(repo_id) as api:
        space_sdk = "static" if repo_type == "space" else None
        url = api.create_repo(repo_id, repo_type=repo_type, private=not public, exist_ok=True, space_sdk=space_sdk)
        remote_files = _list_remote_files(api, upload, revision=None)
        changed_files = {
            name: content
            for name, content in upload.files_with_manifest.items()
            if name not in remote.edited_cards and not _is_same_content(content, remote_files.get(name))
        }
        additions = [CommitOperationAdd(name, content) for name, content in changed_files.items()]
        deletions = [CommitOperationDelete(name) for name in remote.obsolete_files]
        if additions or deletions:
            api.create_commit(
                repo_id,
                [*additions, *deletions],
                repo_type=repo_type,
                commit_message=_COMMIT_TITLE,
                parent_commit=remote.revision,  # the Hub refuses the commit if a file changed after the check
            )
        is_private = bool(api.repo_info(repo_id, repo_type=repo_type).private)
    return PushOutcome(str(url), list(changed_files), list(remote.obsolete_files)), is_private


def _compare_files(api: HfApi, upload: Upload, manifest: Manifest, revision: str) -> RemoteState:
    def is_replaced_or_deleted(file: RepoFile) -> bool:
        if file.path in upload.files:
            return not _is_same_content(upload.files[file.path], file)
        return file.path in manifest.files

    current_hashes = {
        name: _fetch_hash(api, upload, file, revision)
        for name, file in _list_remote_files(api, upload, revision).items()
        if is_replaced_or_deleted(file)
    }
    published_hashes = manifest.sha256
    if published_hashes is None:
        published_hashes = _fetch_legacy_hashes(api, upload, current_hashes.keys() & manifest.files, revision)

    edited_names = [name for name, current_hash in current_hashes.items() if current_hash != published_hashes.get(name)]
    edited_cards = [
        name for name in edited_names if is_card(name) and upload.hashes.get(name, "") == published_hashes.get(name)
    ]
    if conflicts := [name for name in edited_names if name in upload.files and name not in edited_cards]:
        raise WhoseValuesError(
            f"{conflicts[0]} in the {upload.repo_type} {upload.repo_id} was added or edited on the Hub, and would be "
            "overwritten. Rename or delete it there, or choose another name or owner."
        )
    obsolete_names = [name for name in current_hashes if name not in upload.files and name not in edited_names]
    return RemoteState(revision, tuple(obsolete_names), tuple(edited_cards))


def _fetch_legacy_hashes(api: HfApi, upload: Upload, file_names: set[str], revision: str) -> dict[str, str]:
    """Return the hashes of `file_names` in the last commit by whosevalues. Earlier releases recorded no hashes."""
    commits = api.list_repo_commits(upload.repo_id, repo_type=upload.repo_type, revision=revision)
    commit_id = next((commit.commit_id for commit in commits if commit.title == _COMMIT_TITLE), revision)
    return {
        name: _fetch_hash(api, upload, file, commit_id)
        for name, file in _list_remote_files(api, upload, commit_id).items()
        if name in file_names
    }


def _list_remote_files(api: HfApi, upload: Upload, revision: str | None) -> dict[str, RepoFile]:
    from huggingface_hub import RepoFile

    tree = api.list_repo_tree(upload.repo_id, repo_type=upload.repo_type, recursive=True, revision=revision)
    return {entry.path: entry for entry in tree if isinstance(entry, RepoFile)}


def _fetch_hash(api: HfApi, upload: Upload, file: RepoFile, revision: str) -> str:
    if file.lfs:
        return file.lfs.sha256
    return hashlib.sha256(_download_file(api, upload, file.path, revision)).hexdigest()


def _download_file(api: HfApi, upload: Upload, file_name: str, revision: str) -> bytes:
    path = api.hf_hub_download(upload.repo_id, file_name, repo_type=upload.repo_type, revision=revision)
    return Path(path).read_bytes()


def _is_same_content(content: FileContent, remote_file: RepoFile | None) -> bool:
    if remote_file is None or remote_file.size != _get_size(content):
        return False
    data = _read_content(content)
    if remote_file.lfs:
        return remote_file.lfs.sha256 == hashlib.sha256(data).hexdigest()
    git_blob = b"blob %d\0%b" % (len(data), data)
    return remote_file.blob_id == hashlib.sha1(git_blob, usedforsecurity=False).hexdigest()


def _read_content(content: FileContent) -> bytes:
    return content if isinstance(content, bytes) else content.read_bytes()


def _get_size(content: FileContent) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size
