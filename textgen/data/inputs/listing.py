"""Listing the files of a directory or a zip archive, apart from those that are never text."""

import os
import re
import stat
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from textgen.data.inputs.input_file import ArchiveMember, InputFile
from textgen.data.report import LoadReport
from textgen.text.files import (
    translate_read_errors,
)

# A skip reason is a noun template for `LoadReport.add_count`.
_FILE_PATTERN_BY_SKIP_REASON = {
    "hidden file{s}": r"\..*|~\$.*|.*~|desktop\.ini",
    "lock file{s}": r".*\.lock|.*[-.]lock\.(?:json|ya?ml)|go\.sum|npm-shrinkwrap\.json",
    "key file{s}": (
        r".*\.(?:pem|key|ppk|p12|pfx|crt|cer|gpg|jks|keystore|env|tfvars|tfstate)"
        r"|id_(?:rsa|dsa|ecdsa|ed25519).*|authorized_keys|known_hosts|credentials"
        r"|(?:credentials?|secrets?|client_secret.*|service.account.*|token)"
        r"\.(?:json|ya?ml|toml|ini)"
    ),
    "vendored file{s}": r".*\.min\.(?:js|css)|.*\.(?:js|css)\.map",
    "contact card{s}": r".*\.vcf",
    "binary file{s}": (
        r".*\.(?:png|jpe?g|gif|webp|heic|mp[34]|mov|mkv|avi|wav|flac|zip|tar|tgz|tar\.gz|7z|iso"
        r"|m4a|aac|ogg|opus|3gp|safetensors|pt|bin|so|dll|exe|pyc|db|sqlite)"
    ),
}
_SKIP_REASON_BY_MARKER_FILE = {
    "pyvenv.cfg": "vendored director{ies}",
    "best.safetensors": "textgen run director{ies}",
    "last.safetensors": "textgen run director{ies}",
}
_VENDORED_DIRECTORY_NAMES = {
    "node_modules",
    "bower_components",
    "vendor",
    "third_party",
    "site-packages",
    "__pycache__",
    "__MACOSX",
}
_SPECIAL_FILE_SKIP_REASON = "link{s} or special file{s}"
_ZIP_MODE_SHIFT = 16  # the upper half of a member's external attributes is its Unix mode
_MAX_CHECKED_DEPTH = 100  # bounds the cost of a member's path, which may have 32,000 parts


def list_files(directory: Path, report: LoadReport) -> list[Path]:
    """Return the files under `directory` in sorted order, and count skipped ones in `report`."""
    with translate_read_errors(directory):
        return list(_walk_directory(directory, report))


def iter_archive_files(
    archive: zipfile.ZipFile, archive_path: Path, report: LoadReport
) -> Iterator[InputFile]:
    """Yield the files of `archive`, at `archive_path`, as `list_files` does, with `report`."""
    member_by_parts = {}
    for member in archive.infolist():
        name = member.filename.replace("\\", "/")  # some Windows tools write backslashes
        parts = PurePosixPath(name.lstrip("/")).parts
        if parts and not name.endswith("/"):
            member_by_parts[parts] = member
    skip_reason_by_marked_directory = {
        parts[:-1]: _SKIP_REASON_BY_MARKER_FILE[parts[-1]]
        for parts in member_by_parts
        if parts[-1] in _SKIP_REASON_BY_MARKER_FILE
    }
    skip_reason_by_path = {}  # of files and directories, so that each is counted once
    for parts in sorted(member_by_parts):
        member = member_by_parts[parts]
        for depth, name in enumerate(parts[:-1][:_MAX_CHECKED_DEPTH], 1):
            marker_reason = skip_reason_by_marked_directory.get(parts[:depth])
            if skip_reason := _get_name_skip_reason(name) or marker_reason:
                skip_reason_by_path[parts[:depth]] = skip_reason
                break
        else:
            if stat.S_ISLNK(member.external_attr >> _ZIP_MODE_SHIFT):
                skip_reason_by_path[parts] = _SPECIAL_FILE_SKIP_REASON
            elif skip_reason := _get_file_skip_reason(parts[-1]):
                skip_reason_by_path[parts] = skip_reason
            else:
                location = ArchiveMember(archive, member.filename)
                yield InputFile(archive_path.joinpath(*parts), is_explicit=False, member=location)
    for skip_reason in skip_reason_by_path.values():
        report.add_count("Skipped", skip_reason)


def _walk_directory(directory: Path, report: LoadReport) -> Iterator[Path]:
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        path = directory / entry.name
        if entry.is_file():
            skip_reason = _get_file_skip_reason(entry.name)
        elif entry.is_dir(follow_symlinks=False):
            skip_reason = _get_directory_skip_reason(path)
        else:
            skip_reason = _SPECIAL_FILE_SKIP_REASON
        if skip_reason:
            report.add_count("Skipped", skip_reason)
        elif entry.is_dir():
            yield from _walk_directory(path, report)
        else:
            yield path


def _get_file_skip_reason(file_name: str) -> str | None:
    for skip_reason, pattern in _FILE_PATTERN_BY_SKIP_REASON.items():
        if re.fullmatch(pattern, file_name.lower()):
            return skip_reason
    return None


def _get_name_skip_reason(directory_name: str) -> str | None:
    if directory_name.startswith("."):
        return "hidden director{ies}"
    if directory_name in _VENDORED_DIRECTORY_NAMES or directory_name.endswith(".egg-info"):
        return "vendored director{ies}"
    return None


def _get_directory_skip_reason(directory: Path) -> str | None:
    if skip_reason := _get_name_skip_reason(directory.name):
        return skip_reason
    if not os.access(directory, os.R_OK | os.X_OK):
        return "director{ies} without read permission"
    for marker_file_name, skip_reason in _SKIP_REASON_BY_MARKER_FILE.items():
        if (directory / marker_file_name).exists():
            return skip_reason
    return None
