"""Defaults for the fields that were added after format 1. They keep an older model's behaviour.

Several were added without a new format version, so a format 2 file may lack them too.
"""

from typing import Any

import numpy as np

from textgen.storage.schema.training import (
    OPTIONS_KEY,
    SOURCE_CHECKSUM_KEY,
    SOURCE_UNKNOWN_KEY,
    TRAINING_KEY,
)
from textgen.storage.tensors import Tensors


def fill_added_fields(header: dict[str, Any], tensors: Tensors) -> None:
    """Add to `header` and `tensors` whichever of the newer fields they lack."""
    if "style" in header:
        _fill_generator_fields(header, tensors)
    if "arch" in header:
        _fill_classifier_fields(header)
    if TRAINING_KEY in header:
        _fill_task_fields(header[TRAINING_KEY]["task"])


def _fill_task_fields(task_state: dict[str, Any]) -> None:
    task_state[OPTIONS_KEY].setdefault("delimiter", None)
    task_state[OPTIONS_KEY].setdefault("sheet", None)
    if SOURCE_CHECKSUM_KEY not in task_state:
        task_state |= {SOURCE_CHECKSUM_KEY: None, SOURCE_UNKNOWN_KEY: True}


def _fill_generator_fields(header: dict[str, Any], tensors: Tensors) -> None:
    header.setdefault("form", None)
    header["style"].setdefault("on_base", False)
    header["style"].setdefault("label_values", {})
    header["style"].setdefault("conversation", False)
    header["shape"].setdefault("base_inputs", 0)
    header["mix"].setdefault("unknown", 0.0)
    if header["ngrams"]:
        header["ngrams"].setdefault("discounts", [])  # pruning then estimates them
    if header["fingerprints"]:
        tensors.setdefault("fingerprints/word_bits", np.zeros(0, np.uint8))
        tensors.setdefault("fingerprints/short_lines", np.zeros(0, np.uint64))


def _fill_classifier_fields(header: dict[str, Any]) -> None:
    header.setdefault("reading", {})
    header.setdefault("boosts", [])
    header.setdefault("strongest_words", [])
    if TRAINING_KEY in header:
        header[TRAINING_KEY]["task"][OPTIONS_KEY].setdefault("keep_private", True)
    if "features" in header:
        header["features"].setdefault("fewest_letters", 2)
    if "encoder" in header and "pooling" not in header["encoder"]:
        encoder = header["encoder"]
        encoder["pooling"] = ["cls" if encoder.pop("first_token") else "mean"]
        encoder |= {"prefix": "", "lower_case": False, "dense": [], "in_8_bits": False}
