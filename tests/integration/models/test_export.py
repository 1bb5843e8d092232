"""Exporting a generator, and what the exported file reveals."""

from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import textgen
from tests.support.files import FORMAT_1_DIRECTORY, VERSE_TEXT, parse_json_lines
from tests.support.words import split_words
from textgen.storage.checkpoint import Checkpoint


@pytest.fixture(scope="module")
def exported(invoke_cli_in, tmp_path_factory, word_model):
    directory = tmp_path_factory.mktemp("export")
    path = directory / "shared.safetensors"
    result = invoke_cli_in(directory, "export", "--model", word_model.path, "--out", path)
    return SimpleNamespace(path=path, stdout=result.stdout, model=textgen.load(path))


@pytest.fixture(scope="module")
def overfitted_model(train_cached):
    poem = "\n".join([line for line in VERSE_TEXT.split("\n") if line][:30])
    return train_cached("memorized", poem, epochs=150, dropout=0)


def measure_line_completion_rate(model):
    """Return the fraction of long, unique training lines that three words are enough to extract."""
    line_counts = Counter(VERSE_TEXT.split("\n"))
    unique_lines = [line for line, count in line_counts.items() if count == 1]
    long_lines = [line for line in unique_lines if len(line.split()) >= 8]
    is_completed = []
    for line in long_lines[::5]:
        prompt = " ".join(line.split()[:3])
        text = model.generate(prompt, temperature=0, familiarity=3, allow_copies=True, num_lines=1)
        is_completed.append(split_words(text) == split_words(line))
    return np.mean(is_completed)


def test_export_reports_the_change_in_perplexity(exported):
    assert "held-out perplexity goes from" in exported.stdout


def test_export_does_not_overwrite_a_file(invoke_cli, exported, word_model):
    invoke_cli("export", "--model", word_model.path, "--out", exported.path, error="--overwrite")


def test_exported_file_has_no_bloom_filter(exported):
    assert not any("fingerprints" in name for name in Checkpoint.read(exported.path).tensors)


def test_exported_model_has_refitted_interpolation_weights(exported, word_model):
    assert exported.model.predictor.config != word_model.predictor.config


def test_only_the_original_model_completes_training_lines(exported, word_model):
    assert measure_line_completion_rate(exported.model) <= 0.01
    assert measure_line_completion_rate(word_model) > 0.01


def test_overfitted_model_is_not_exported(invoke_cli, overfitted_model):
    invoke_cli("export", "--model", overfitted_model.path, "--out", "a", error="memorized")
    assert not Path("a").exists()


def test_allow_reciting_exports_an_overfitted_model(invoke_cli, overfitted_model):
    flags = ("--out", "a", "--allow-reciting", "--json")
    result = invoke_cli("export", "--model", overfitted_model.path, *flags)
    assert parse_json_lines(result.stdout)[0]["recited"] > 0.4


def test_format_1_model_is_exported_with_warnings(invoke_cli):
    result = invoke_cli("export", "--model", FORMAT_1_DIRECTORY / "char.safetensors", "--out", "a")
    assert "not refitted" in result.stdout
    assert "not masked" in result.stdout
    assert textgen.load("a").generate("The")


def test_textbook_model_is_not_exported(invoke_cli):
    model_path = FORMAT_1_DIRECTORY / "textbook.safetensors"
    invoke_cli("export", "--model", model_path, "--out", "a", error="memorized")
