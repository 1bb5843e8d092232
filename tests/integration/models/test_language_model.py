"""A trained generator: its distribution, its file and its Keras copy."""

import json
import math
import shutil

import numpy as np
import pytest

import textgen
from tests.support.files import FORMAT_1_DIRECTORY, VERSE_TEXT, parse_json_lines, write_file
from textgen.data.token_sequence import TokenSequence
from textgen.text.vocabulary import NEWLINE_ID, UNKNOWN_ID


def predict_next_token(predictor, token_ids):
    probabilities, _ = predictor.predict(predictor.prefill(token_ids))
    return probabilities[0]


def test_model_beats_the_ngram_baseline(word_model):
    assert word_model.report["valid_loss"] < word_model.report["ngram_loss"] - 0.05


def test_unknown_token_probability_matches_the_rate_of_new_words(word_model):
    tokens = word_model.tokenizer.tokenize(VERSE_TEXT)
    split_index = len(tokens) * 9 // 10
    seen_tokens = set(tokens[:split_index])
    new_word_rate = np.mean([token not in seen_tokens for token in tokens[split_index:]])

    token_ids = word_model.token_table.encode(VERSE_TEXT[:2000]).token_ids
    probabilities = [
        predict_next_token(word_model.predictor, token_ids[:end])[UNKNOWN_ID]
        for end in range(0, 400, 10)
    ]
    assert new_word_rate / 2 < np.mean(probabilities) < new_word_rate * 2
    assert min(probabilities) > new_word_rate / 5


def test_saved_ngrams_include_the_held_out_text(word_model):
    ngram_lm = word_model.predictor.ngram_lm
    for token_id in range(1, ngram_lm.vocab_size):
        assert len(ngram_lm.get_successors(node=token_id + 1))


@pytest.mark.parametrize("component", ["interpolated", "neural", "ngram"])
def test_decoding_and_prefill_agree_with_score_sequence(model_of_each_kind, component):
    model = model_of_each_kind
    predictor = {
        "interpolated": model.predictor,
        "neural": model.predictor.neural_lm,
        "ngram": model.predictor.ngram_lm,
    }[component]
    token_ids = model.token_table.encode(VERSE_TEXT[:120] + " zyzzyva\n").token_ids
    if model.profile.is_list:
        token_ids = token_ids[: token_ids.tolist().index(NEWLINE_ID) + 1]
    row_indices_by_step = {3: [0, 0, 0], 5: [1], 6: [0, 0, 0], 7: [2, 0]}  # expand and shrink

    state = predictor.prefill(token_ids[:0])
    stepwise_probabilities = []
    for step, token_id in enumerate(token_ids):
        if step in row_indices_by_step:
            state = predictor.reorder_state(state, np.array(row_indices_by_step[step]))
        probabilities, _ = predictor.predict(state)
        assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-3)
        stepwise_probabilities.append(probabilities[-1, token_id])
        state = predictor.decode_step(state, np.full(len(probabilities), token_id))

    expected = predictor.score_sequence(TokenSequence(token_ids), model.profile.is_list)
    np.testing.assert_allclose(stepwise_probabilities, expected, rtol=2e-3)
    prefill_probability = predict_next_token(predictor, token_ids[:-1])[token_ids[-1]]
    assert prefill_probability == pytest.approx(stepwise_probabilities[-1], rel=2e-3)


def test_familiarity_boosts_tokens_that_followed_the_context(word_model):
    prompt_ids = word_model.token_table.encode("He went to").token_ids
    predictor = word_model.predictor
    probabilities, scores = predictor.predict(predictor.prefill(prompt_ids), familiarity=1)

    text_ids = word_model.token_table.encode(VERSE_TEXT).token_ids.tolist()
    seen_ngrams = {
        tuple(text_ids[start : start + length])
        for length in (2, 3)
        for start in range(len(text_ids))
    }
    expected_boosts = np.ones(len(word_model.vocabulary))
    for token_id in range(len(word_model.vocabulary)):
        if (prompt_ids[-1], token_id) in seen_ngrams:
            expected_boosts[token_id] *= 150
        if (*prompt_ids[-2:], token_id) in seen_ngrams:
            expected_boosts[token_id] *= 8
    assert np.isclose(scores[0] / probabilities[0], expected_boosts).mean() > 0.999


def test_bits_per_char_include_the_spelling_of_unknown_words(word_model):
    german_text = "Der Müller trägt zwei Körbe über die Brücke zur Mühle.\n" * 5
    assert word_model.evaluate(write_file("de.txt", german_text)).bits_per_char > 3
    assert word_model.evaluate(write_file("en.txt", VERSE_TEXT[:300])).bits_per_char < 3


def test_top_next_token_is_the_greedy_sample(word_model):
    text, probability = word_model.next_tokens("He went", 5)[0]
    (sample,) = word_model.samples("He went", length=1, temperature=0, familiarity=0, no_repeat=0)
    assert sample.text == "He went" + text
    assert math.exp(sample.log_probability) == pytest.approx(probability, rel=1e-4)


@pytest.mark.parametrize("filename", ["best.safetensors", "last.safetensors"])
def test_model_file_contains_neither_the_corpus_path_nor_the_run_path(word_model, filename):
    run_directory = word_model.path.parent
    corpus_path = run_directory.with_suffix(".txt")  # where `train_cached` writes the text
    assert corpus_path.read_bytes() == VERSE_TEXT.encode()

    contents = (run_directory / filename).read_bytes()
    for path in (corpus_path, run_directory, run_directory.parent):
        # The header is JSON inside a JSON string, so special characters in it are escaped twice.
        escaped_once = json.dumps(str(path), ensure_ascii=False)[1:-1]
        escaped_twice = json.dumps(escaped_once, ensure_ascii=False)[1:-1]
        for spelling in (str(path), escaped_once, escaped_twice):
            assert contents.count(spelling.encode()) == 0, spelling


def test_moved_model_file_can_be_evaluated(invoke_cli, word_model):
    shutil.copy(word_model.path, "moved.bin")
    result = invoke_cli("eval", write_file("a.txt", "the sea\n"), "--model", "moved.bin", "--json")
    (scores,) = parse_json_lines(result.stdout)
    assert scores["tokens"] == 3
    assert scores["perplexity"] == pytest.approx(math.exp(scores["loss"]))


def test_moved_model_file_can_be_described(invoke_cli, word_model):
    shutil.copy(word_model.path, "moved.bin")
    assert "generator" in invoke_cli("info", "moved.bin").stdout


@pytest.mark.parametrize(
    ("name", "is_reloaded"), [("word", True), ("labelled", False), ("textbook", False)]
)
def test_keras_copy_gives_the_networks_probabilities(name, is_reloaded):
    model = textgen.load(FORMAT_1_DIRECTORY / f"{name}.safetensors")
    keras_model = model.keras()
    if is_reloaded:
        import keras

        keras_model.save("copy.keras")
        keras_model = keras.models.load_model("copy.keras")

    prompt = "the sea\nand the old"
    keras_inputs = model.encode(prompt)
    label_index = None
    if model.labels:
        label_index = 1
        keras_inputs = [keras_inputs, np.array([label_index])]
    state = model.neural_lm.prefill(model.token_table.encode(prompt).token_ids, label_index)
    expected = model.neural_lm.compute_probabilities(state)
    assert np.allclose(keras_model(keras_inputs), expected, atol=1e-5)
