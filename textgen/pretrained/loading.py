"""Loading a causal language model: download it, verify its hash, and convert it once to ONNX."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from textgen.errors import TextgenError, import_extra
from textgen.pretrained.architectures import create_causal_lm_architecture
from textgen.pretrained.cache import (
    create_conversion,
    get_conversion_directory,
    has_intact_conversion,
    hash_files,
)
from textgen.pretrained.causal_lm import ModelRevision, PretrainedLM, convert_to_onnx
from textgen.pretrained.hub import (
    CONFIG_NAME,
    TOKENIZER_NAME,
    ModelRepository,
    ProgressCallback,
    UnsupportedModelError,
    ignore_progress,
)
from textgen.pretrained.runtime.session import import_onnxruntime
from textgen.pretrained.tokenizer import load_tokenizer
from textgen.pretrained.weights import get_weight_files
from textgen.text.files import PathLike

REVISION_BY_ALIAS = {
    "small": ModelRevision(
        name="HuggingFaceTB/SmolLM2-135M",
        commit_hash="93efa2f097d58c2a74874c7e644dbc9b0cee75a2",
        sha256="d85fb73bb707f69f5c458da512b2cd1f54395679b946ee398b057d82d314101e",
    ),
    "large": ModelRevision(
        name="HuggingFaceTB/SmolLM2-360M",
        commit_hash="f8027fd0eaeea54caa13c31d31b9fdc459c38b49",
        sha256="63d7cdec1fb8b5932be06a720b838502113dfd3a5cf7ef555500ad5cdcb515a5",
    ),
}


def load_pretrained_lm(
    name_or_path: PathLike, on_progress: ProgressCallback = ignore_progress
) -> PretrainedLM:
    """Load a model by name, and pin it to its current files.

    Args:
        name_or_path: "small", "large", a local directory, or a repository id on the Hub.
        on_progress: Receives the progress of the download and the conversion.
    """
    for alias, revision in REVISION_BY_ALIAS.items():
        if name_or_path in (alias, revision.name):
            return load_pinned_lm(revision, on_progress)
    repository = ModelRepository.from_name_or_path(name_or_path, "base", on_progress)
    sha256 = _download_and_hash(repository)  # this sets repository.commit_hash
    revision = ModelRevision(repository.name, repository.commit_hash, sha256)
    return _load_conversion(revision, repository)


def load_pinned_lm(
    revision: ModelRevision, on_progress: ProgressCallback = ignore_progress
) -> PretrainedLM:
    """Load exactly the files that `revision` identifies, downloading them if necessary.

    Args:
        revision: The `revision` of a model that was loaded earlier.
        on_progress: Receives the progress of the download and the conversion.
    """
    # The hash comes from a model file, and is used as a directory name.
    if not re.fullmatch("[0-9a-f]{64}", revision.sha256):
        raise TextgenError(
            "The model file is corrupt: its base model has an invalid SHA-256. Use another copy."
        )
    repository = ModelRepository(
        name=revision.name,
        is_local=revision.commit_hash is None,
        role="base",
        commit_hash=revision.commit_hash,
        on_progress=on_progress,
    )
    if repository.is_local and not Path(revision.name).is_dir():
        raise TextgenError(
            f"The base model's directory {revision.name} is missing. Restore it, or train again."
        )
    # A commit is immutable, so an intact conversion needs no source files. A directory can change.
    if repository.is_local or not has_intact_conversion(revision.sha256):
        _validate_hash(repository, revision.sha256)
    return _load_conversion(revision, repository)


def _validate_hash(repository: ModelRepository, expected_sha256: str) -> None:
    """Raise unless the files have `expected_sha256`. A corrupt download is repeated once."""
    if _has_hash(repository, expected_sha256):
        return
    if repository.is_local:
        advice = "Restore the original files, or train again"
    elif _has_hash(replace(repository, force_download=True), expected_sha256):
        return
    else:
        advice = "A new download also has another SHA-256. Check HF_ENDPOINT, or train again"
    raise TextgenError(
        f"The base model {repository.name} has changed since it was pinned. {advice}."
    )


def _has_hash(repository: ModelRepository, expected_sha256: str) -> bool:
    try:
        return _download_and_hash(repository) == expected_sha256
    except UnsupportedModelError:  # the pinned files were valid
        return False


def _download_and_hash(repository: ModelRepository) -> str:
    # Check the dependencies and the config first, so that the large download is not wasted.
    import_onnxruntime("base")
    import_extra("tokenizers", "base")
    with repository.translate_errors():
        create_causal_lm_architecture(repository.read_json(CONFIG_NAME))
        paths = [repository.get_file(CONFIG_NAME), repository.get_file(TOKENIZER_NAME)]
        paths += get_weight_files(repository)
    try:
        return hash_files(paths)
    except OSError as error:
        raise TextgenError(f"Cannot read the base model {repository.name} ({error}).") from None


def _load_conversion(revision: ModelRevision, repository: ModelRepository) -> PretrainedLM:
    directory = get_conversion_directory(revision.sha256)
    action = "Rebuilding the corrupt cached copy of" if directory.exists() else "Preparing"
    on_progress = partial(repository.on_progress, f"{action} {Path(revision.name).name}")

    def convert(output_directory: Path) -> None:
        with repository.translate_errors():
            convert_to_onnx(repository, output_directory, on_progress)
            _run_smoke_test(revision, output_directory)

    if not has_intact_conversion(revision.sha256):
        create_conversion(revision.sha256, convert)
    try:
        return PretrainedLM(revision, directory)
    except TextgenError, MemoryError:
        raise
    except Exception as error:  # onnxruntime's errors have no common base class
        raise TextgenError(
            f"Cannot open the cached conversion of the base model {revision.name} ({error}). "
            f"Delete {directory}, and it will be converted again."
        ) from None


def _run_smoke_test(revision: ModelRevision, directory: Path) -> None:
    """Raise unless the config, the tokenizer and the weights are consistent with each other.

    The model's files are closed on return. Windows could not rename `directory` otherwise.
    """
    model = PretrainedLM(revision, directory)
    tokenizer = load_tokenizer(model.tokenizer_json, model.config.max_position_embeddings, "base")
    (encoding,) = tokenizer.encode_batch(["A trial."])
    hidden_states, _ = model.prefill(np.array(encoding.ids))
    model.compute_logits(hidden_states[:, -1])
