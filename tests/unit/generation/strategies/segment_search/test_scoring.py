import math
from dataclasses import replace

import numpy as np
import pytest

from tests.support.fake_predictor import LEVELS, build_context, build_resources
from textgen.generation.resources import DecodingSettings, FluencySettings
from textgen.generation.strategies.segment_search.history import SegmentHistory
from textgen.generation.strategies.segment_search.scoring.scorer import SegmentScorer
from textgen.generation.strategies.segment_search.scoring.statistics import WordStatistics
from textgen.generation.strategies.segment_search.segments import RhymeGroup, SegmentSpec
from textgen.generation.verse.forms import Form, Stanza, SyllableRange
from textgen.generation.verse.lexicon import Lexicon

WORDS = ["cat", "hat", "mat", "sea", "tree", "orange", "dog", "ran", "alone", "water", "12"]
FORM = Form(kind="verse", word_counts=dict.fromkeys(WORDS, 10) | {"the": 10_000})
POEM_FORM = Form(kind="verse", stanzas=[Stanza([8, 6, 8, 6], "ABCB", 1.0)])
LINE = SegmentSpec(kind="line")
IAMBIC_LINE = replace(LINE, syllable_range=SyllableRange(4, 4), metre="iambic")
FIRST_RHYMED_LINE = replace(LINE, rhyme_group=RhymeGroup(0, "A"), later_rhyme_count=1)


def score_line(
    text, spec=LINE, *, level="word", probabilities=0.02, earlier="", prompt_prefix="", opening=""
):
    """Score `text` without noise. Each word's probability is that of its first token."""
    context = build_context(build_resources(f"{text}\n", level), temperature=0)
    lexicon = Lexicon(FORM, prompt_prefix=prompt_prefix)
    lexicon.pronunciations.load_words(FORM.word_counts)
    statistics = WordStatistics(context, lexicon)
    statistics.record_opening(tuple(opening.split()))
    history = SegmentHistory().add_words(tuple(earlier.split()))
    scorer = SegmentScorer(statistics, spec, history, start_text="", is_opening=True)

    token_ids = context.token_table.encode(f"{text}\n").token_ids
    log_probabilities = np.zeros(len(token_ids))
    log_probabilities[context.token_table.mark_word_starts(token_ids)] = np.log(probabilities)
    scores = scorer.initial_scores
    for token_id, log_probability in zip(token_ids, log_probabilities, strict=True):
        scores = scorer.add_tokens(scores, np.array([token_id]), np.array([log_probability]))
    return scorer.score_segment(scores, row=0)


@pytest.mark.parametrize("level", LEVELS)
def test_score_is_independent_of_token_level(level):
    arguments = {"text": "alone, the water ran", "probabilities": [0.1, 0.2, 0.001, 0.05]}
    assert score_line(level=level, **arguments) == pytest.approx(score_line(**arguments))


def test_more_probable_line_wins():
    assert score_line("cat ran", probabilities=0.02) > score_line("cat ran", probabilities=0.01)


def test_one_improbable_word_loses_to_even_probabilities():
    assert score_line("cat ran") > score_line("cat ran", probabilities=[0.0005, 0.8])


@pytest.mark.parametrize(
    ("spec", "worse", "better"),
    [
        pytest.param(LINE, "the ran", "dog ran", id="frequent_word"),
        pytest.param(LINE, "gnu ran", "dog ran", id="unknown_word"),
        pytest.param(LINE, "DOG ran", "Dog ran", id="heading_in_capitals"),
        pytest.param(LINE, "dog 12", "dog ran", id="heading_number"),
        pytest.param(LINE, "dog ran dog", "dog ran cat", id="repeated_word"),
        pytest.param(replace(LINE, word_count=2), "cat dog ran", "dog ran", id="word_count"),
        pytest.param(IAMBIC_LINE, "water the dog", "alone the dog", id="misplaced_stress"),
    ],
)
def test_term_demotes_line(spec, worse, better):
    assert score_line(worse, spec) < score_line(better, spec)


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param({"earlier": "the sea"}, id="first_word"),
        pytest.param({"earlier": "sea dog"}, id="recent_word"),
        pytest.param({"earlier": "sea ran"}, id="last_word"),
        pytest.param({"prompt_prefix": "the dog ran"}, id="prompt_prefix"),
        pytest.param({"opening": "the sea"}, id="opening_of_earlier_sample"),
    ],
)
def test_repetition_is_penalized(arguments):
    assert score_line("the dog ran", **arguments) < score_line("the dog ran", earlier="sea hat")


def test_line_without_rhymes_cannot_start_rhyme_group():
    assert score_line("dog orange", FIRST_RHYMED_LINE) == -math.inf


@pytest.mark.parametrize(
    ("form", "options", "is_poem"),
    [
        pytest.param(POEM_FORM, {}, True, id="stanzas"),
        pytest.param(Form(kind="prose"), {"form": "haiku"}, True, id="requested_form"),
        pytest.param(Form(kind="prose"), {}, False, id="prose"),
        pytest.param(replace(POEM_FORM, speaker_fractions={"A: ": 1}), {}, False, id="dialogue"),
    ],
)
def test_poem_fluency_applies_only_to_poems(form, options, is_poem):
    settings = DecodingSettings(poem_fluency=FluencySettings(weight=2))
    context = build_context(build_resources("cat ran\n", settings=settings), **options)
    expected = settings.poem_fluency if is_poem else settings.fluency
    assert WordStatistics(context, Lexicon(form)).fluency is expected


@pytest.mark.parametrize(("gain", "expected"), [(-1, -6), (0.5, 1), (3, 2)])
def test_fluency_weight_scales_shaped_gain(gain, expected):
    fluency = FluencySettings(weight=2, max_gain=1, weak_gain=0, weak_gain_weight=2)
    assert fluency.shape_gain(gain) == expected


@pytest.mark.parametrize("level", LEVELS)
def test_rows_of_a_batch_are_scored_independently(level):
    texts = ["the cat, the cat ran", "alone the water ran", "DOG ran. 12 gnu"]
    context = build_context(build_resources("\n".join(texts), level), temperature=0)
    statistics = WordStatistics(context, Lexicon(FORM, prompt_prefix="alone the water"))
    history = SegmentHistory().add_words(("cat", "ran"))
    scorer = SegmentScorer(statistics, IAMBIC_LINE, history, start_text="", is_opening=False)
    encoded_texts = [context.token_table.encode(text).token_ids for text in texts]
    length = min(map(len, encoded_texts))
    token_ids = np.array([row[:length] for row in encoded_texts])

    def compute_priorities(batch_token_ids):
        scores = scorer.initial_scores.select_rows(np.zeros(len(batch_token_ids), int))
        for column in batch_token_ids.T:
            scores = scorer.add_tokens(scores, column, -0.1 * column)
        return scores.priority.tolist()

    expected = [compute_priorities(row[None])[0] for row in token_ids]
    assert compute_priorities(token_ids) == pytest.approx(expected)
    assert len(set(expected)) == len(texts)
