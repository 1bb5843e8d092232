import math
from collections import Counter
from unittest.mock import Mock

import pytest

from tests.support.fake_predictor import LEVELS, SMALL_TEXT, build_context, build_resources
from tests.support.words import split_words
from textgen.errors import ParameterError, TextgenError
from textgen.generation.constraints.prefix import PrefixConstraint
from textgen.generation.resources import DecodingSettings
from textgen.generation.strategies.selection import select_strategies
from textgen.generation.verse.forms import Form, Stanza

# Every word of the text has one syllable.
COUPLETS = Form(
    kind="verse", stanzas=[Stanza([5, 5], "AA")], word_counts=Counter(split_words(SMALL_TEXT))
)


def build_strategy(prompt="", **options):
    settings = DecodingSettings(segment_beam_width=16)
    resources = build_resources(form=COUPLETS, settings=settings)
    return select_strategies(build_context(resources, prompt, **options))[0]


def generate_sample(prompt="", **options):
    return build_strategy(prompt, **options).generate_batch(1)[0]


def test_lines_have_requested_syllable_counts():
    lines = generate_sample(form="haiku").text.split("\n")
    assert [len(split_words(line)) for line in lines] == [5, 7, 5]


def count_decoded_rows(monkeypatch, beam_margin):
    settings = DecodingSettings(segment_beam_width=16, segment_beam_margin=beam_margin)
    resources = build_resources(form=COUPLETS, settings=settings)
    decode_step = Mock(wraps=resources.predictor.decode_step)
    monkeypatch.setattr(resources.predictor, "decode_step", decode_step)
    context = build_context(resources, num_lines=1, random_seed=0)
    select_strategies(context)[0].generate_batch(1)
    return sum(len(call.args[1]) for call in decode_step.call_args_list)


def test_beam_margin_reduces_decoded_rows(monkeypatch):
    assert count_decoded_rows(monkeypatch, 1) < count_decoded_rows(monkeypatch, math.inf)


@pytest.mark.parametrize("word_count", range(3, 9))
def test_single_line_adds_text_to_a_prompt_of_any_length(word_count):
    prompt = " ".join(["the", "cat", "and", "the", "dog", "in", "the", "tree"][-word_count:])
    for seed in range(3):
        sample = generate_sample(prompt, num_lines=1, random_seed=seed)
        assert sample.text.removeprefix(prompt).strip()


def test_line_rhymes_with_prompt():
    assert split_words(generate_sample("a cat in the sea\n", num_lines=1).text)[-1] == "tree"


def test_earlier_line_rhymes_with_final_phrase():
    lines = generate_sample(rhyme="AA", ends_with="tree").text.split("\n")
    assert [split_words(line)[-1] for line in lines] == ["sea", "tree"]


def test_learned_rhyme_is_dropped_when_impossible():
    assert generate_sample("an orange\n", num_lines=1).ended == "lines"


@pytest.mark.parametrize(
    ("prompt", "options", "expected_message"),
    [
        ("an orange\n", {"rhyme": "AA"}, "no line that rhymes with orange"),
        ("", {"acrostic": "Z"}, "no line that starts with Z"),
    ],
)
def test_impossible_requested_form_names_requirement(prompt, options, expected_message):
    with pytest.raises(TextgenError, match=expected_message):
        generate_sample(prompt, **options)


def test_max_chars_drops_truncated_line():
    first_line = generate_sample(min_chars=1).text.split("\n")[0]
    assert generate_sample(min_chars=1, max_chars=len(first_line) + 8).text == first_line


def test_stream_yields_after_each_line():
    assert [text.count("\n") for text in build_strategy(num_lines=3).stream_sample()] == [0, 1, 2]


def test_proposals_obey_additional_constraints():
    strategy = build_strategy("the")
    table = strategy.context.token_table
    proposals = strategy.propose_continuations(None, [PrefixConstraint(table, "do")])
    first_tokens = {table.tokens[hypothesis.token_ids[0]] for hypothesis in proposals.hypotheses}
    assert first_tokens == {"dog"}


def test_samples_start_with_different_words():
    strategy = build_strategy(num_lines=1)
    texts = [strategy.generate_batch(1)[0].text for _ in range(3)]
    assert len({split_words(text)[0] for text in texts}) == 3


def test_proposals_start_with_different_words():
    proposals = build_strategy().propose_continuations(None, [])
    assert len({hypothesis.token_ids[0] for hypothesis in proposals.hypotheses[:3]}) == 3


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("options", "expects_copies"),
    [({}, False), ({"allow_copies": True}, True), ({"copy_length": 100}, True)],
    ids=str,
)
def test_five_words_are_copied_only_on_request(level, options, expects_copies):
    text = "up by ox it we am.\n"
    form = Form(kind="prose", word_counts=Counter(split_words(text)), segment_word_deciles=[7] * 9)
    resources = build_resources(text, level, form=form, with_bloom_filter=True)
    context = build_context(resources, "am up by ox it", sentences=1, effort=10, **options)
    proposals = select_strategies(context)[0].propose_continuations(None, [])
    table = context.token_table
    texts = [table.decode(item.token_ids.tolist(), context.prompt) for item in proposals.hypotheses]
    assert any(text.startswith(" we") for text in texts) == expects_copies


def test_line_starts_although_blank_line_is_far_more_probable():
    resources = build_resources("a cat" + "\n" * 2000, form=COUPLETS)
    (strategy,) = select_strategies(build_context(resources, syllables="2,2,2"))
    (sample,) = strategy.generate_batch(1)
    assert [len(split_words(line)) for line in sample.text.split("\n")] == [2, 2, 2]


@pytest.mark.parametrize("options", [{"rhyme": "ABcb"}, {"form": "sonnet"}], ids=str)
def test_rhyme_is_refused_for_unspaced_script(options):
    resources = build_resources("山水月，\n", "char", has_word_spaces=False)
    with pytest.raises(ParameterError, match="no pronunciations"):
        select_strategies(build_context(resources, **options))[0]
