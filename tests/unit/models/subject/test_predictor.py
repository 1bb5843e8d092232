import numpy as np
import pytest

from tests.support.fake_predictor import LEVELS, SMALL_TEXT, build_resources
from textgen.generation.verse.forms import Form
from textgen.generation.verse.lexicon import Lexicon
from textgen.models.subject.predictor import SubjectPredictor
from textgen.models.subject.words import Subject

LEXICON = Lexicon(Form(kind="prose", word_counts={"the": 900, "sat": 97, "sea": 1, "bird": 1}))


def build_predictors(level, title=""):
    """Return a bigram model, the same model with the subject "sea", and its token table."""
    resources = build_resources(SMALL_TEXT + "bird\n", level)
    subject = Subject({"sea": 0.5, "bird": 0.5}, LEXICON, title)
    predictor = SubjectPredictor(resources.predictor, subject, resources.token_table)
    return resources.predictor, predictor, resources.token_table


def measure_gain(level, prompt, continuation):
    """Return the factor by which the subject multiplies the probability of `continuation`."""
    *predictors, token_table = build_predictors(level)
    prompt_ids = token_table.encode(prompt).token_ids
    token_ids = token_table.encode(prompt + continuation).token_ids[len(prompt_ids) :]
    totals = []
    for predictor in predictors:
        state = predictor.prefill(prompt_ids)
        totals.append(1.0)
        for token_id in token_ids:
            totals[-1] *= predictor.predict(state)[0][0, token_id]
            state = predictor.decode_step(state, np.array([token_id]))
    return totals[1] / totals[0]


@pytest.mark.parametrize("level", LEVELS)
def test_only_the_words_of_the_subject_become_more_probable(level):
    assert measure_gain(level, "on the", " sea") > 2
    assert measure_gain(level, "on the", " mat") < 1


@pytest.mark.parametrize("level", LEVELS)
def test_word_is_favoured_at_the_start_of_a_line(level):
    assert measure_gain(level, "", "bird") > 2


@pytest.mark.parametrize("level", LEVELS)
def test_word_is_not_favoured_soon_after_it_is_used(level):
    prompt = "the sea and the dog ran to the mat on the"
    assert measure_gain(level, prompt, " sea") < 2
    assert measure_gain(level, prompt, " bird") > 2


@pytest.mark.parametrize("level", LEVELS)
def test_reordered_rows_match_separate_sequences(level):
    _, predictor, token_table = build_predictors(level)
    sequences = [token_table.encode(text).token_ids for text in ("the sea sat", "the cat sat")]
    state = predictor.reorder_state(predictor.prefill(sequences[0][:0]), np.zeros(2, int))
    for length, token_ids in enumerate(np.array(sequences).T, 1):
        state = predictor.decode_step(state, token_ids)
        probabilities, scores = predictor.predict(predictor.reorder_state(state, np.array([1, 0])))
        expected = [predictor.predict(predictor.prefill(ids[:length]))[0][0] for ids in sequences]
        np.testing.assert_allclose(probabilities[::-1], expected, rtol=1e-5)
        np.testing.assert_allclose(scores, probabilities)
        np.testing.assert_allclose(probabilities.sum(1), 1, rtol=1e-5)


def test_bias_grows_while_the_text_is_off_the_subject():
    prompt = "the cat sat on the mat and the dog ran to the"
    assert measure_gain("word", prompt, " sea") > measure_gain("word", "to the", " sea")


def test_first_word_after_a_title_is_not_biased():
    model, predictor, token_table = build_predictors("word", title="sea\n")
    state = predictor.prefill(token_table.encode("").token_ids)
    expected, _ = model.predict(state.model_state)
    np.testing.assert_allclose(predictor.predict(state)[0], expected, rtol=1e-5)


def test_model_reads_the_title_before_the_prompt():
    _, predictor, token_table = build_predictors("word", title="sea")
    state = predictor.prefill(token_table.encode("").token_ids)
    assert state.model_state.tolist() == token_table.encode("sea").token_ids.tolist()
