import re
from unittest.mock import Mock

import pytest

from tests.support.fake_predictor import LEVELS, build_resources
from textgen.errors import ParameterError, TextgenError
from textgen.generation.config import GenerationConfig
from textgen.generation.generator import TextGenerator
from textgen.generation.resources import DecodingSettings

NAMES = ["ana", "anna", "nan", "ben", "bea", "lena", "nell"]
LABEL_FRACTIONS = {"Sad": 0.5, "5": 0.5}


def build_generator(resources, prompt="", **options):
    return TextGenerator(resources, prompt, GenerationConfig(**{"random_seed": 0} | options))


def build_list_resources(names, **arguments):
    text = "\n".join(names) + "\n"
    return build_resources(text, "char", is_list=True, with_bloom_filter=True, **arguments)


@pytest.mark.parametrize("level", LEVELS)
def test_stream_equals_sample_with_same_seed(level):
    resources = build_resources(level=level)
    (sample,) = build_generator(resources, "the", ban="sat").generate_samples(1)
    assert (
        "the" + "".join(build_generator(resources, "the", ban="sat").stream_text()) == sample.text
    )


def test_lookahead_token_is_not_counted():
    generator = build_generator(build_resources("a b. c d\n", smoothing=0), sentences=1)
    (sample,) = generator.generate_samples(1)
    assert sample.text == "a b."
    assert sample.tokens == 3


def test_list_items_are_unique_and_new():
    generator = build_generator(build_list_resources(NAMES))
    texts = [sample.text for sample in generator.generate_samples(20)]
    assert len(set(texts) - set(NAMES)) == 20


def test_list_items_are_joined_by_num_lines():
    generator = build_generator(build_list_resources(NAMES), num_lines=3)
    assert [sample.text.count("\n") for sample in generator.generate_samples(2)] == [2, 2]


def test_exhausted_list_raises_error_with_counts():
    generator = build_generator(build_list_resources(["abc"], smoothing=0))
    with pytest.raises(TextgenError, match="Generated 0 of 2 unique samples"):
        list(generator.generate_samples(2))


def test_sample_count_cannot_exceed_beam():
    with pytest.raises(ParameterError, match="at most 2 samples"):
        build_generator(build_resources(), beam=2).generate_samples(3)


def test_beam_is_limited_by_model_settings():
    resources = build_resources(settings=DecodingSettings(max_beam_tokens=100))
    build_generator(resources, beam=4, length=25)
    with pytest.raises(ParameterError, match="too much memory"):
        build_generator(resources, beam=4, length=26)


def test_label_conditions_predictor():
    resources = build_resources(label_fractions=LABEL_FRACTIONS, label_values={"5": 5})
    (sample,) = build_generator(resources, label="5", length=2).generate_samples(1)
    assert resources.predictor.prefilled_labels == [1]
    assert sample.label == 5


def test_labels_are_drawn_when_none_is_requested():
    generator = build_generator(build_resources(label_fractions=LABEL_FRACTIONS), length=2)
    assert {sample.label for sample in generator.generate_samples(20)} == set(LABEL_FRACTIONS)


def test_unknown_label_error_lists_labels():
    with pytest.raises(ParameterError, match="Its labels are: Sad, 5"):
        build_generator(build_resources(label_fractions=LABEL_FRACTIONS), label="happy")


def test_note_lists_unknown_prompt_words():
    assert build_generator(build_resources(), "the gnu").notes == ["The model has not seen: gnu."]


def test_note_reports_memorization():
    resources = build_resources("a b c d e f\n", smoothing=1e-4, with_bloom_filter=True)
    generator = build_generator(resources, length=6)
    assert generator.notes == []
    list(generator.generate_samples(20))
    assert "memorized" in generator.notes[0]


def test_syllables_apply_to_each_item_of_a_list():
    resources = build_list_resources(NAMES, settings=DecodingSettings(segment_beam_width=8))
    texts = [sample.text for sample in build_generator(resources, syllables=2).generate_samples(5)]
    assert len(set(texts) - set(NAMES)) == 5
    for text in texts:
        assert text.isalpha()
        assert len(re.findall("[ae]+", text)) in (2, 3)  # a final "e" is silent


def test_suffix_is_refused_for_a_list_of_names():
    with pytest.raises(ParameterError, match="Use `ends_with`"):
        next(build_generator(build_list_resources(NAMES), suffix="a").generate_samples(1))


def test_form_that_length_cuts_is_returned_only_if_truncation_is_allowed():
    generator = build_generator(build_resources(), form="haiku", length=4, effort=0.2)
    with pytest.raises(ParameterError, match="both `form` and `length`"):
        next(generator.generate_samples(1))
    generator.allow_truncation()
    (sample,) = generator.generate_samples(1)
    assert (sample.tokens, sample.ended) == (4, "length")


def test_error_of_the_model_is_not_retried(monkeypatch):
    resources = build_resources()
    prefill = Mock(side_effect=TextgenError("The base is missing."))
    monkeypatch.setattr(resources.predictor, "prefill", prefill)
    with pytest.raises(TextgenError, match="base is missing"):
        next(build_generator(resources).generate_samples(1))
    assert prefill.call_count == 1


def test_suffix_selects_the_gap_that_makes_it_probable():
    resources = build_resources("we fed a cat milk\n" + "we fed a dog meat\n" * 3, smoothing=1e-4)
    assert [
        "".join(build_generator(resources, "we fed", suffix=suffix).stream_text())
        for suffix in (" milk", " meat")
    ] == [" a cat milk", " a dog meat"]
