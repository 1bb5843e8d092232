"""How release 0.1.0, which wrote format 1, loaded its training data.

A run can resume only on the data that it started with, and a generator is evaluated on text that
is prepared like its training text. So these models keep that release's rules.
"""

from typing import Any

from textgen.data.options import LoadPolicy
from textgen.storage.schema import CLASSIFIER, GENERATOR
from textgen.storage.schema.classifier import EXACT_DUPLICATES_ONLY_KEY, LOAD_OVERRIDES_KEY
from textgen.storage.schema.training import LOAD_OPTIONS_UNKNOWN_KEY, TRAINING_KEY

_LOAD_POLICY_ARGUMENTS: dict[str, Any] = {
    "directory_suffixes": (".txt", ".text", ".md", ".rst", ""),
    "detect_tables_by_content": False,
    "drop_unlabelled_rows": True,
    "force_single_line_rows": True,
    "reject_raw_mojibake": False,
}


def restore_data_loading(kind: str, header: dict[str, Any]) -> None:
    """Set the fields of `header` that make a model of `kind` load data as release 0.1.0 did."""
    if kind == GENERATOR:
        # Its text was neither cleaned nor redacted.
        defaults = {"raw": True, "keep_private": True, "as_format_1": True}
        load_record = header.setdefault("reading", defaults)
        load_record.setdefault("usual_columns", [None, None])
        load_record["policy"] = dict(_LOAD_POLICY_ARGUMENTS)

    if TRAINING_KEY not in header:
        return
    task_state = header[TRAINING_KEY]["task"]
    task_state[LOAD_OPTIONS_UNKNOWN_KEY] = True  # see `search_load_options`
    if kind == CLASSIFIER:
        policy = LoadPolicy(**_LOAD_POLICY_ARGUMENTS)
        task_state[LOAD_OVERRIDES_KEY] = {"raw": True, "policy": policy}
        task_state[EXACT_DUPLICATES_ONLY_KEY] = True  # near-duplicates could be split apart
