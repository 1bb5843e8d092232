"""Older files are migrated as they are read."""

from pathlib import Path

import pytest

import textgen
from tests.support.files import FORMAT_1_DIRECTORY, FORMAT_2_DIRECTORY, write_file
from textgen.data.loader import load_documents
from textgen.data.options import LoadOptions
from textgen.storage.checkpoint import Checkpoint
from textgen.storage.migrations import migrate_checkpoint
from textgen.storage.migrations.labels import match_saved_labels
from textgen.storage.migrations.load_options_search import search_load_options

SONGS_TABLE = "title,artist,lyrics\n" + "".join(
    f"Song {index},{'AB'[index % 2]},The tide was high on day {index} of the voyage\n"
    for index in range(12)
)


def remove_key(header, dotted_key):
    *parents, key = dotted_key.split(".")
    for parent in parents:
        header = header[parent]
    del header[key]


@pytest.mark.parametrize(
    ("name", "dotted_keys"),
    [
        ("textbook", ["form", "style.on_base", "style.label_values", "shape.base_inputs"]),
        ("nb", ["boosts", "features.fewest_letters"]),
    ],
)
def test_fields_added_during_format_2_get_their_defaults(name, dotted_keys):
    fixture_path = FORMAT_2_DIRECTORY / f"{name}.safetensors"
    checkpoint = Checkpoint.read(fixture_path)
    for dotted_key in dotted_keys:
        remove_key(checkpoint.header, dotted_key)
    checkpoint.write(Path("older"))
    assert Checkpoint.read(Path("older")).header == Checkpoint.read(fixture_path).header


@pytest.mark.parametrize(("first_token", "pooling"), [(True, ["cls"]), (False, ["mean"])])
def test_first_token_selects_the_pooling_of_a_format_1_encoder(first_token, pooling):
    header = {"arch": "encoder", "encoder": {"first_token": first_token}}
    migrate_checkpoint("classifier", 1, header, {})
    assert header["encoder"]["pooling"] == pooling


def test_format_1_generator_keeps_its_load_options_when_saved_again():
    model = textgen.load(FORMAT_1_DIRECTORY / "word.safetensors")
    model.save("copy")
    load_options = textgen.load("copy").load_options
    assert load_options == model.load_options
    assert load_options.policy != LoadOptions().policy


def test_resaved_format_1_generator_may_lack_its_columns():
    checkpoint = Checkpoint.read(FORMAT_1_DIRECTORY / "word.safetensors")
    checkpoint.header["reading"] = {"raw": True, "keep_private": True, "as_format_1": True}
    checkpoint.write(Path("resaved"))
    assert textgen.load("resaved").load_options.default_columns == (None, None)


@pytest.mark.parametrize(
    "original_options",
    [
        LoadOptions(text_column="title", label_column="artist"),
        LoadOptions(text_column="title+artist", no_labels=True),
        LoadOptions(text_column="title+lyrics", no_labels=True),
    ],
)
def test_search_recovers_the_columns(original_options):
    sources = [write_file("songs.csv", SONGS_TABLE)]

    def load_data(options):
        documents = load_documents(sources, options)
        return documents.texts, documents.labels

    expected_data = load_data(original_options)
    assert load_data(LoadOptions()) != expected_data
    found_options = search_load_options(
        sources, LoadOptions(), lambda options: load_data(options) == expected_data
    )
    assert found_options == original_options


def test_search_tries_the_fallback_encoding():
    sources = [write_file("songs.csv", SONGS_TABLE)]
    found_options = search_load_options(sources, LoadOptions(), lambda options: options.encoding)
    assert found_options == LoadOptions(encoding="cp1252")


def test_search_returns_none_if_no_candidate_matches():
    sources = [write_file("songs.csv", SONGS_TABLE)]
    assert search_load_options(sources, LoadOptions(), lambda options: False) is None


def test_only_misread_labels_are_matched():
    saved_by_label = match_saved_labels(
        ["Ann", "Noël", "Bo", "Cy"], ["abends - Ann", "NoÃ«l", "Bo", "abends - Bo"]
    )
    assert saved_by_label == {"Ann": "abends - Ann", "Noël": "NoÃ«l"}
