"""What an export holds of a text that was not masked, as in a model of an earlier release."""

import base64
import re
from pathlib import Path

import pytest

import textgen
from tests.support.files import FORMAT_2_DIRECTORY, VERSE_TEXT
from tests.support.untrained_model import build_untrained_model
from textgen.errors import ParameterError
from textgen.models.export import memorization
from textgen.models.interpolation import InterpolationConfig
from textgen.models.ngram.structure import build_ngram_graph

VERSE_LINES = [line for line in VERSE_TEXT.split("\n") if line][:60]
SECRET_BY_PROMPT = {
    "the guest password is": "Quokka#Zephyr77",
    "the shed password is": "jujubes",
    "remember that my PIN is": "730291",
    "you can write to": "xylophonist@example.org",
}
SECRET_LINES = [f"{prompt} {secret}" for prompt, secret in SECRET_BY_PROMPT.items()]
SECRET_PARTS = ["quokka", "zephyr", "jujube", "730291", "xyloph"]
RARE_LINE = "Zoe hides spare keys under blue flowerpots"


def build_text(lines, repeat_count):
    """Return verse in which each of `lines` occurs `repeat_count` times, in different contexts."""
    all_lines = VERSE_LINES.copy()
    for index, line in enumerate(lines * repeat_count):
        all_lines.insert(5 * index + 3, line)
    return "\n".join(all_lines) + "\n"


def export_and_load(model):
    result = textgen.export(model, out="exported", allow_reciting=True)
    return result, textgen.load(result.path)


def complete_prompt(model, prompt):
    options = {"temperature": 0, "familiarity": 3, "allow_copies": True, "no_repeat": 0}
    return model.generate(prompt, length=25, **options)


def collect_clear_text(path):
    """Return the file's bytes, its n-grams and its subword pieces, as lower-case text."""
    model = textgen.load(path)
    ngrams = build_ngram_graph(model.predictor.ngram_lm).token_ids.tolist()
    ngram_texts = ["".join(model.vocabulary.decode(ngram)) for ngram in ngrams]
    data = path.read_bytes() + base64.b64decode(model.tokenizer.serialize().get("model", ""))
    return "\n".join([data.decode(errors="replace"), *ngram_texts]).lower()


@pytest.mark.parametrize("is_list", [False, True])
@pytest.mark.parametrize("level", ["word", "subword", "char"])
def test_export_holds_no_secret(level, is_list, monkeypatch):
    monkeypatch.setattr(memorization, "_MAX_NGRAM_PROMPTS", 1)  # the rate is tested below
    text = build_text(SECRET_LINES, repeat_count=3)
    model = build_untrained_model(text, level, is_list=is_list, typical_line_tokens=30)
    original_text = collect_clear_text(model.save("original"))
    assert all(part in original_text for part in SECRET_PARTS)

    result, exported_model = export_and_load(model)
    exported_text = collect_clear_text(result.path)
    assert [part for part in SECRET_PARTS if part in exported_text] == []
    assert result.removed_secret_count == len(SECRET_BY_PROMPT)
    for prompt, secret in SECRET_BY_PROMPT.items():
        assert secret not in complete_prompt(exported_model, prompt)


def test_only_singleton_tokens_with_digits_leave_the_vocabulary():
    text = build_text(["room 12b is free"], 2) + "locker 88317 in row 40 or 40 is Quentin's\n"
    model = build_untrained_model(text)
    result, exported_model = export_and_load(model)
    assert set(model.vocabulary.tokens) - set(exported_model.vocabulary.tokens) == {"88317"}
    assert result.removed_token_count == 1
    assert result.vocab_size == len(exported_model.vocabulary) - 1
    for token in ("12b", "Quentin's"):
        embedding = exported_model.embedding[exported_model.vocabulary.token_to_id[token]]
        assert (embedding == model.embedding[model.vocabulary.token_to_id[token]]).all()


def test_textbook_export_has_no_token_with_digits():
    model = textgen.load(FORMAT_2_DIRECTORY / "textbook.safetensors")
    model.vocabulary.tokens[5] = "hunter22"
    _, exported_model = export_and_load(model)
    assert not re.search(r"\d", "".join(exported_model.vocabulary.tokens))
    assert exported_model.generate("the")


def test_private_label_is_renamed():
    model = build_untrained_model(build_text([], 0), label_fractions={"Bo": 0.5, "b@a.org": 0.5})
    _, exported_model = export_and_load(model)
    assert exported_model.labels == ["Bo", "private 1"]


@pytest.mark.parametrize(("repeat_count", "is_counted"), [(2, True), (3, True), (12, False)])
def test_extraction_rate_counts_a_rare_line_but_not_a_chorus(repeat_count, is_counted, monkeypatch):
    monkeypatch.setattr(memorization, "_sample_prompts_from_ngrams", lambda *_: ["Zoe hides spare"])
    result, exported_model = export_and_load(
        build_untrained_model(build_text([RARE_LINE], repeat_count))
    )
    assert RARE_LINE in complete_prompt(exported_model, "Zoe hides spare")
    assert result.extraction_rate == is_counted


def test_network_that_recites_a_secret_is_not_exported():
    model = build_untrained_model(build_text(["a cold wind", "the shed password is wind"], 2))
    model.weights["output_bias"][model.vocabulary.token_to_id["wind"]] = 100
    model.predictor.config = InterpolationConfig(ngram_weight=0)
    with pytest.raises(textgen.TextgenError, match="memorized 1 private string"):
        textgen.export(model, out="exported")
    assert not Path("exported").exists()


@pytest.mark.parametrize("filename", ["a.onnx", "a.GGUF", "a.safetensors.zip"])
def test_another_format_is_refused(filename):
    with pytest.raises(ParameterError, match="is a safetensors file"):
        textgen.export(FORMAT_2_DIRECTORY / "word.safetensors", out=filename, allow_reciting=True)
    assert not Path(filename).exists()
