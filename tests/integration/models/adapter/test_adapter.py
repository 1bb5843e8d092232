"""Adapters on a tiny pretrained model with random weights and SmolLM2's architecture."""

import math
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import textgen
from tests.support.files import LIST_ITEMS, VERSE_TEXT, build_csv, write_file
from tests.support.tiny_base import write_tiny_base
from tests.support.weights import randomize_weights, read_tensor_bytes
from tests.support.words import list_word_ngrams, split_words
from textgen.data.token_sequence import TokenSequence, encode_corpus
from textgen.models.adapter import backbone, inference, task
from textgen.models.adapter.backbone import BackboneFeatures
from textgen.models.adapter.config import initialize_weights
from textgen.models.suggestions import suggest
from textgen.training.events import EvaluationEvent

SMALL_NETWORK = {"units": 16, "embedding_size": 16}
TEXT = VERSE_TEXT[:30_000].rpartition("\n\n")[0] + "\n\nA café 😀 and a café 😁.\n"
ITEMS = LIST_ITEMS[:600]


@pytest.fixture(scope="module")
def base_directory(tmp_path_factory):
    return write_tiny_base(tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="module")
def text_adapter(train_cached, base_directory):
    return train_cached(
        "adapter", TEXT, base=base_directory, epochs=4, learning_rate=0.03, **SMALL_NETWORK
    )


@pytest.fixture(scope="module")
def list_adapter(tmp_path_factory, base_directory):
    """A list model whose items are lower case for the label "a", and upper case for "b"."""
    rows = [(item, "a") for item in ITEMS[:300]] + [(item.upper(), "b") for item in ITEMS[300:]]
    directory = tmp_path_factory.mktemp("list_adapter")
    return textgen.train(
        write_file(directory / "items.csv", build_csv(rows)),
        base=base_directory,
        out=directory / "run",
        lines=True,
        epochs=30,
        learning_rate=0.03,
        batch_size=32,
        **SMALL_NETWORK,
    )


def score_by_decoding(model, token_ids, label_index=None):
    """Return the probability of each of `token_ids`, computed as sampling would."""
    predictor = model.predictor
    state = predictor.prefill(token_ids[:0], label_index)
    token_probabilities = []
    for token_id in token_ids.tolist():
        probabilities, _ = predictor.predict(state)
        assert probabilities.sum() == pytest.approx(1, abs=1e-4)
        token_probabilities.append(probabilities[0, token_id])
        state = predictor.decode_step(state, np.array([token_id]))
    return token_probabilities


def extract_hidden_states(model, token_ids):
    (segment,) = model.backbone.extract_features(TokenSequence(token_ids), is_list=False)
    return BackboneFeatures.concatenate(segment.feature_chunks).hidden_states


# Scoring


def test_scoring_matches_decoding_beyond_the_context_window(text_adapter, monkeypatch):
    """Decoding cannot see the next token, so this also shows that scoring cannot."""
    for module in (backbone, inference):
        monkeypatch.setattr(module, "MAX_CONTEXT_TOKENS", 20)
        monkeypatch.setattr(module, "RETAINED_TOKENS", 5)
    texts = [VERSE_TEXT[-150:] + "😀 🐟"]
    _, sequence = encode_corpus(texts, text_adapter.tokenizer, text_adapter.vocabulary)
    actual = text_adapter.predictor.score_sequence(sequence, is_list=False)
    expected = score_by_decoding(text_adapter, sequence.token_ids)
    np.testing.assert_allclose(np.log(actual), np.log(expected), atol=0.05)


def test_list_items_are_scored_independently(list_adapter):
    items = ["sea", "ROAD", "a very long item " * 4, "sky"]
    label_ids = [0, 1, 0, 0]
    _, sequence = encode_corpus(items, list_adapter.tokenizer, list_adapter.vocabulary, label_ids)
    expected = []
    for line_index, label_index in enumerate(label_ids):
        item_ids = sequence.select_lines(np.array([line_index])).token_ids
        expected += score_by_decoding(list_adapter, item_ids, label_index)
    actual = list_adapter.predictor.score_sequence(sequence, is_list=True)
    np.testing.assert_allclose(np.log(actual), np.log(expected), atol=0.05)


# The adapter cannot see the token that it predicts


def test_later_tokens_never_change_the_adapters_input(text_adapter):
    token_ids = text_adapter.token_table.encode(VERSE_TEXT[:200]).token_ids
    changed_ids = np.append(token_ids[:20], token_ids[20:][::-1])
    original = extract_hidden_states(text_adapter, token_ids)
    changed = extract_hidden_states(text_adapter, changed_ids)
    np.testing.assert_array_equal(original[:21], changed[:21])  # position 20 predicts token 20
    assert (original[21:] != changed[21:]).any(axis=1).all()


@pytest.mark.parametrize(
    "overrides",
    [{"window_size": 3}, {"cell_type": "gru", "layer_count": 2, "label_count": 2}],
    ids=str,
)
def test_shared_pass_gives_the_loss_of_separate_prefixes(text_adapter, cpu, overrides):
    from textgen.models.adapter.network import AdapterNetwork

    config = replace(text_adapter.config, vocab_size=9, backbone_feature_dim=7, **overrides)
    weights = randomize_weights(initialize_weights(config, seed=0))
    token_count = 6
    rng = np.random.default_rng(0)
    hidden_states = rng.normal(size=(token_count, 7)).astype(np.float32)
    class_logits = rng.normal(size=(token_count, 9)).astype(np.float32)
    features = BackboneFeatures(
        hidden_states=hidden_states,
        class_logits=class_logits,
        target_classes=rng.integers(9, size=token_count, dtype=np.int32),
        within_class_log_probs=-(class_logits[:, 0] ** 2),
    )
    inputs = {name: array[None] for name, array in features._asdict().items()}
    inputs["label_ids"] = np.ones((1, token_count), np.int32)
    shared_loss, _, _ = AdapterNetwork(config, weights, cpu).compute_loss(inputs, {}, [])

    adapter = inference.LogitAdapter(config, weights)
    label_index = 1 if config.label_count else None
    losses = []
    for position in range(token_count):
        outputs, _ = adapter.forward(None, hidden_states[: position + 1, None], label_index)
        target = features.select_tokens(slice(position, position + 1))
        probability, _ = target.score_targets(adapter.compute_logits(outputs[-1:]))
        losses.append(-math.log(probability.item()))
    assert float(shared_loss) == pytest.approx(np.mean(losses), abs=1e-4)


def test_random_words_cannot_be_predicted(base_directory):
    choices = ["the", "and", "a", "to", "of", "in", "he", "was"]
    text = " ".join(np.random.default_rng(0).choice(choices, 5000))
    model = textgen.train(
        texts=[text],
        base=base_directory,
        epochs=4,
        learning_rate=0.03,
        dropout=0.1,
        **SMALL_NETWORK,
    )
    entropy = math.log(len(choices))
    assert entropy - 0.05 < model.report["valid_loss"] < model.report["base_loss"] - 1


# Training


class TestTextLargerThanTheMemoryLimit:
    @pytest.fixture(scope="class")
    @classmethod
    def complete_run(cls, invoke_cli_in, tmp_path_factory, base_directory):
        directory = tmp_path_factory.mktemp("complete_run")
        corpus_path = write_file(directory / "poems.txt", TEXT)
        flags = ("--base", base_directory, "--units", 16, "--embedding-size", 16, "--epochs", 2)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(task, "_MAX_FEATURE_BYTES", 3_000_000)
            result = invoke_cli_in(directory, "train", corpus_path, *flags, "--out", "run")
            tensors = read_tensor_bytes(directory / "run")
            yield SimpleNamespace(corpus_path=corpus_path, result=result, tensors=tensors)

    def test_summary_compares_with_the_base_model(self, complete_run):
        assert "the base's alone is" in complete_run.result.stdout
        assert "--base small" not in complete_run.result.stdout

    def test_subsampling_is_reported(self, complete_run):
        assert "sampled from across it" in complete_run.result.stderr

    def test_resumed_run_gives_the_same_weights(self, invoke_cli, complete_run, base_directory):
        def interrupt_after_evaluation(event):
            if isinstance(event, EvaluationEvent):
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            textgen.train(
                complete_run.corpus_path,
                base=base_directory,
                epochs=2,
                out="run",
                on_event=interrupt_after_evaluation,
                **SMALL_NETWORK,
            )
        assert read_tensor_bytes("run") != complete_run.tensors
        invoke_cli("train", complete_run.corpus_path, "--out", "run", "--resume")
        assert read_tensor_bytes("run") == complete_run.tensors


def test_fine_tuning_keeps_the_base_and_adds_tokens(text_adapter):
    corpus_path = write_file("more.txt", VERSE_TEXT[-3000:] + "🐟\n")
    fine_tuned = textgen.train(corpus_path, init=text_adapter.path)
    assert fine_tuned.backbone.revision == text_adapter.backbone.revision
    assert "🐟" in fine_tuned.vocabulary


def test_fine_tuning_cannot_add_a_base(invoke_cli, word_model, base_directory):
    flags = ("--init", word_model.path, "--base", base_directory)
    invoke_cli("train", write_file("a.txt", TEXT), *flags, error="Omit --base")


def test_base_excludes_another_token_level(invoke_cli, base_directory):
    flags = ("--level", "char", "--base", base_directory)
    invoke_cli("train", write_file("a.txt", TEXT), *flags, error="has its own tokenizer")


# Generation


def test_constraints_hold_together(text_adapter):
    text = text_adapter.generate(
        include=["morning"], ban=["the"], acrostic="SEA", syllables=8, random_seed=0
    )
    assert [line.strip()[0].upper() for line in text.split("\n")] == list("SEA")
    assert "morning" in split_words(text)
    assert "the" not in split_words(text)


def test_stream_matches_generate(text_adapter):
    streamed = "".join(text_adapter.stream("A", length=20, random_seed=0))
    assert streamed == text_adapter.generate("A", length=20, random_seed=0).removeprefix("A")


def test_suggest_returns_the_requested_count(text_adapter):
    assert len(suggest(text_adapter, "The s", 3, random_seed=0)) == 3


def test_next_tokens_returns_the_requested_count(text_adapter):
    assert len(text_adapter.next_tokens("The", 3)) == 3


def test_beam_search_gives_distinct_samples(text_adapter):
    assert len({sample.text for sample in text_adapter.samples(n=3, beam=4, length=6)}) == 3


def test_only_characters_absent_from_training_are_penalized(text_adapter):
    predictor = text_adapter.predictor
    probabilities, scores = predictor.predict(predictor.prefill(np.zeros(0, int)))
    absent_id, present_id = text_adapter.vocabulary.encode(["{", " the"])
    assert scores[0, absent_id] < probabilities[0, absent_id] / 100
    assert scores[0, present_id] == probabilities[0, present_id]


@pytest.mark.parametrize(("label", "expects_upper_case"), [("a", False), ("b", True)])
def test_list_items_follow_their_label(list_adapter, label, expects_upper_case):
    text = "".join(sample.text for sample in list_adapter.samples(n=20, label=label, random_seed=0))
    assert "\n" not in text
    assert np.mean([character.isupper() == expects_upper_case for character in text]) > 0.7


def test_keras_copy_is_unavailable(text_adapter):
    with pytest.raises(textgen.TextgenError, match="no Keras model"):
        text_adapter.keras()


# Files


class TestExport:
    @pytest.fixture(scope="class")
    @classmethod
    def result(cls, text_adapter, tmp_path_factory):
        return textgen.export(text_adapter, out=tmp_path_factory.mktemp("export") / "shared")

    @pytest.fixture(scope="class")
    @classmethod
    def exported_model(cls, result):
        return textgen.load(result.path)

    def test_replaced_tokens_are_counted(self, result):
        assert result.replaced_prefix_token_count > 300

    def test_prompt_prefix_is_replaced_by_new_text(self, text_adapter, exported_model):
        training_ngrams = set(list_word_ngrams(TEXT, 6))
        assert training_ngrams.intersection(list_word_ngrams(text_adapter.prompt_prefix_text, 6))
        assert training_ngrams.isdisjoint(list_word_ngrams(exported_model.prompt_prefix_text, 6))
        assert len(exported_model.prompt_prefix_text) > 300

    def test_exported_model_generates_without_a_bloom_filter(self, exported_model):
        assert exported_model.bloom_filter is None
        assert exported_model.generate(length=5)

    def test_secrets_are_masked_in_the_new_prefix(self, text_adapter, monkeypatch):
        model_class = type(text_adapter)
        monkeypatch.setattr(model_class, "prompt_prefix_text", "the password is otter99\n")
        monkeypatch.setattr(model_class, "_sample_texts", lambda *_: ["an otter99, PIN 7302."])
        exported_model = text_adapter.create_export_copy()
        monkeypatch.undo()
        assert exported_model.prompt_prefix_text.split() == ["an", ",", "PIN", "."]

    def test_list_prefix_is_replaced_by_new_items(self, list_adapter):
        exported_model = textgen.load(textgen.export(list_adapter, out="shared").path)
        prefix_items = set(exported_model.prompt_prefix_text.lower().split("\n"))
        assert len(prefix_items) > 10
        assert prefix_items.isdisjoint(ITEMS)


@pytest.fixture
def model_path_with_missing_base(text_adapter, base_directory):
    checkpoint = text_adapter.to_checkpoint()
    checkpoint.header["base"]["pin"]["name"] = str(base_directory / "gone")
    path = Path("base.safetensors")
    checkpoint.write(path)
    return path


def test_info_does_not_need_the_base(invoke_cli, model_path_with_missing_base):
    assert "gone" in invoke_cli("info", model_path_with_missing_base).stdout


def test_generate_reports_a_missing_base(invoke_cli, model_path_with_missing_base):
    invoke_cli("generate", "--model", model_path_with_missing_base, error="gone is missing")
