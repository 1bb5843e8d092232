"""The option `about`, on saved models of each variant."""

import numpy as np
import pytest

import textgen
from tests.support.files import FORMAT_2_DIRECTORY
from tests.support.words import split_words
from textgen.errors import ParameterError
from textgen.generation.hypotheses import sum_log_probabilities

STRATEGY_OPTIONS = {
    "sampling": {"plain": True, "length": 12},
    "beam": {"beam": 2, "length": 12},
    "phrase": {"plain": True, "length": 20, "include": "the"},
    "segments": {"syllables": 6, "num_lines": 1, "effort": 0.2},
}


@pytest.fixture
def load_fixture(monkeypatch):
    monkeypatch.chdir(FORMAT_2_DIRECTORY)  # the base is pinned by a relative path
    return lambda name: textgen.load(f"{name}.safetensors")


def select_subject(model):
    """Return a word that `model` has learned, and that is not among the most frequent."""
    resources = model.create_generator("", textgen.Sampling(plain=True)).context.resources
    words = [word for word in resources.get_lexicon().frequencies if word.isalpha()]
    return [word for word in words if model.token_table.encode_exactly(word)][-1]


@pytest.mark.parametrize("name", ["word", "char", "labelled", "textbook", "base"])
@pytest.mark.parametrize("options", STRATEGY_OPTIONS.values(), ids=STRATEGY_OPTIONS)
def test_log_probability_is_that_of_the_unbiased_model(load_fixture, monkeypatch, name, options):
    model = load_fixture(name)
    token_ids_by_score = {}
    score_continuation = model.predictor.score_continuation

    def record_continuation(prompt_ids, token_ids, label_index):
        probabilities = score_continuation(prompt_ids, token_ids, label_index)
        token_ids_by_score[sum_log_probabilities(probabilities)] = token_ids
        return probabilities

    monkeypatch.setattr(model.predictor, "score_continuation", record_continuation)
    (sample,) = model.samples("The", about=select_subject(model), random_seed=0, **options)
    token_ids = token_ids_by_score[sample.log_probability].tolist()

    context = model.create_generator("The", textgen.Sampling(plain=True)).context
    label_index = model.labels.index(sample.label) if model.labels else None
    state = context.append_tokens(context.create_state(label_index), token_ids)
    assert state.text.text.startswith(sample.text)
    assert sample.log_probability == pytest.approx(np.log(state.probabilities).sum(), rel=0.01)


@pytest.mark.parametrize("options", [{"plain": True}, {"effort": 0.2}], ids=["sampling", "search"])
def test_subject_makes_its_word_more_frequent(load_fixture, options):
    model = load_fixture("word")
    word = select_subject(model)

    def count_mentions(about):
        samples = model.samples(n=10, num_lines=4, random_seed=0, about=about, **options)
        return sum(word in split_words(sample.text) for sample in samples)

    assert count_mentions(word) >= count_mentions(None) + 5


def test_base_accepts_new_words_and_does_not_print_its_title(load_fixture):
    model = load_fixture("base")
    options = {"plain": True, "length": 8, "random_seed": 0}
    assert "about volcanoes" not in model.generate(about="volcanoes", **options)
    with pytest.raises(ParameterError, match="a script that the model knows"):
        model.generate(about="月光", **options)


def test_command_reports_unknown_words(load_fixture, invoke_cli):
    subject = f"{select_subject(load_fixture('word'))} volcanoes"
    arguments = ["generate", "--model", "word.safetensors", "--plain", "--about"]
    assert "words of --about: volcanoes" in invoke_cli(*arguments, subject).stderr
    invoke_cli(*arguments, "volcanoes", error="--base small")
