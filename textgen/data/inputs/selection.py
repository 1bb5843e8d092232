"""Selecting the files to load, and the labels that a directory's structure implies."""

import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from textgen.data.formats.archives import open_zip_archive
from textgen.data.inputs.input_file import InputFile
from textgen.data.inputs.listing import iter_archive_files, list_files
from textgen.data.labels import MAX_LABELS
from textgen.data.options import LoadOptions
from textgen.data.report import LoadReport, format_list
from textgen.errors import TextgenError
from textgen.text.files import (
    ExpansionBudget,
    get_format_suffix,
    translate_read_errors,
)

_DATASET_SPLIT_NAMES = {"train", "test", "valid", "validation", "dev"}
_UNLABELLED_DIRECTORY_NAME = "unsup"  # as in the IMDB dataset
_METADATA_FILE_NAME = re.compile(r"(?i)(?:readme|licen[cs]e|copying|citation)\b")


def find_input_files(
    paths: list[Path],
    options: LoadOptions,
    report: LoadReport,
    budget: ExpansionBudget,
    exit_stack: ExitStack,
) -> list[InputFile]:
    """Expand the directories and zip archives among `paths` recursively, in sorted order.

    Args:
        paths: Files, directories and archives.
        options: Controls which files are selected and whether subdirectories are labels.
        report: Counts the files and directories that are skipped.
        budget: Is raised by the size of each archive.
        exit_stack: Closes the archives, which must stay open until their files are read.
    """
    files = []
    for path in paths:
        if path.is_dir():
            root = path
            children = [InputFile(child, is_explicit=False) for child in list_files(path, report)]
        elif path.suffix.lower() == ".zip":
            with translate_read_errors(path):
                stream = exit_stack.enter_context(path.open("rb"))
                budget.add_stored_bytes(path.stat().st_size)
            archive = exit_stack.enter_context(open_zip_archive(stream, str(path)))
            children = list(iter_archive_files(archive, path, report))
            root = _find_archive_root(children, path)
        else:
            files.append(InputFile(path, is_explicit=True))
            continue
        files += _select_files(children, root, len(paths) == 1, options, report)
    return files


def get_file_label(path: Path) -> str:
    """Return the stem of `path` as a label, or "" for a metadata file such as a README."""
    name = path.name.removesuffix(".gz")
    if _METADATA_FILE_NAME.match(name):
        return ""
    return name.rpartition(".")[0] or name


def _select_files(
    files: list[InputFile],
    directory: Path,
    is_only_path: bool,
    options: LoadOptions,
    report: LoadReport,
) -> list[InputFile]:
    """Return those of `files`, which are under `directory`, to load, each with any label."""
    file_by_path = {file.path: file for file in files}
    paths = list(file_by_path)
    if (suffixes := options.policy.directory_suffixes) is not None:
        paths = [path for path in paths if get_format_suffix(path) in suffixes]

    depth = len(directory.parts)
    subdirectory_by_path = {
        path: path.parts[depth]
        for path in paths
        if len(path.parts) > depth + 1 and path.parts[depth] != _UNLABELLED_DIRECTORY_NAME
    }
    subdirectory_count = len(set(subdirectory_by_path.values()))
    if options.for_classifier:
        has_label_directories = subdirectory_count > 1
        if has_label_directories:
            label_by_path = subdirectory_by_path
        else:
            label_by_path = {path: get_file_label(path) for path in paths}
        _validate_class_names(set(label_by_path.values()), directory)
        labelled_paths = [path for path in paths if label_by_path.get(path)]
        report.add_count("Skipped", "file{s} with no class", len(paths) - len(labelled_paths))
        paths = labelled_paths
    else:
        has_label_directories = (
            is_only_path
            and len(subdirectory_by_path) == len(paths)
            and 1 < subdirectory_count <= MAX_LABELS
        )

    if has_label_directories and not options.no_labels:
        return [replace(file_by_path[path], label=subdirectory_by_path[path]) for path in paths]
    return [file_by_path[path] for path in paths]


def _validate_class_names(names: set[str], directory: Path) -> None:
    if len(names) > 1 and all(name.lower() in _DATASET_SPLIT_NAMES for name in names):
        raise TextgenError(
            f"{directory} contains {format_list(sorted(names))}, which are dataset splits and "
            "not classes. Pass the path of one split."
        )


def _find_archive_root(files: list[InputFile], archive_path: Path) -> Path:
    """Return the directory that was compressed, if it contains all `files`, or `archive_path`."""
    relative_parts = [file.path.parts[len(archive_path.parts) :] for file in files]
    top_level_names = {parts[0] if len(parts) > 1 else "" for parts in relative_parts}
    return archive_path / top_level_names.pop() if len(top_level_names) == 1 else archive_path
