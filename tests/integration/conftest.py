"""Trained models that the integration tests share. Training is most of their running time."""

import pytest
from filelock import FileLock

import textgen
from tests.support.chat_logs import build_turns, format_chat_log
from tests.support.files import CORPORA_DIRECTORY, LIST_ITEMS, VERSE_TEXT, write_file

VERSE_MODEL_OPTIONS = {
    "word": {"epochs": 6, "tensorboard": True},
    "subword": {"epochs": 5, "level": "subword"},
    "char": {"epochs": 5, "level": "char"},
    "list": {"epochs": 5, "lines": True},
}


@pytest.fixture(scope="session")
def train_cached(tmp_path_factory, worker_id):
    """Return a function that trains each named model once, across all xdist workers."""
    base_directory = tmp_path_factory.getbasetemp()
    shared_directory = base_directory if worker_id == "master" else base_directory.parent

    def train_model(name, text, **options):
        run_directory = shared_directory / name
        with FileLock(shared_directory / f"{name}.lock"):
            if not run_directory.exists():
                corpus_path = write_file(shared_directory / f"{name}.txt", text)
                textgen.train(corpus_path, out=run_directory, **options)
        return textgen.load(run_directory)

    return train_model


def load_verse_model(train_cached, name):
    return train_cached(name, VERSE_TEXT, units=64, **VERSE_MODEL_OPTIONS[name])


@pytest.fixture(scope="session")
def word_model(train_cached):
    return load_verse_model(train_cached, "word")


@pytest.fixture(scope="session", params=["word", "subword", "char"])
def model_at_each_level(request, train_cached):
    return load_verse_model(train_cached, request.param)


@pytest.fixture(scope="session", params=list(VERSE_MODEL_OPTIONS))
def model_of_each_kind(request, train_cached):
    """A model at each level, and one that treats each line as a list item."""
    return load_verse_model(train_cached, request.param)


@pytest.fixture(scope="session")
def name_list_model(train_cached):
    return train_cached("names", "\n".join(LIST_ITEMS), epochs=6, units=32)


@pytest.fixture(scope="session")
def chat_model(train_cached):
    return train_cached("chat", format_chat_log(build_turns()))


@pytest.fixture(scope="session")
def review_classifier(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("reviews")
    return textgen.classify.train(CORPORA_DIRECTORY / "reviews.csv", out=output_directory)
