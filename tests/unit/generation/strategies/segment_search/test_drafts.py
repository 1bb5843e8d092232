from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from tests.support.fake_predictor import build_context, build_resources
from tests.support.words import split_words
from textgen.generation.resources import DecodingSettings
from textgen.generation.strategies.required_phrases import RequiredPhrases
from textgen.generation.strategies.segment_search.decoder import SegmentDecoder
from textgen.generation.strategies.segment_search.drafts import (
    Draft,
    DraftSearch,
    _diversify_rhymes,
)
from textgen.generation.strategies.segment_search.history import SegmentHistory
from textgen.generation.strategies.segment_search.segments import RhymeGroup, SegmentSpec
from textgen.generation.verse.forms import Form, SyllableRange

DEFAULT_SETTINGS = DecodingSettings()
LINE = SegmentSpec(kind="line", syllable_range=SyllableRange(2, 2))
RHYMED_LINE = replace(LINE, rhyme_group=RhymeGroup(0, "A"))
COUPLET = [replace(RHYMED_LINE, later_rhyme_count=1), RHYMED_LINE]


def search_plan(text, plan, settings=DEFAULT_SETTINGS, **options):
    """Return the model of `text`, and its last state for `plan`."""
    form = Form(kind="verse", word_counts=Counter(split_words(text)))
    resources = build_resources(text, form=form, smoothing=1e-7, settings=settings)
    lexicon = resources.get_lexicon()
    lexicon.pronunciations.load_words(form.word_counts)
    context = build_context(resources, temperature=0.1, min_p=1e-30, **options)
    search = DraftSearch(context, SegmentDecoder(context, lexicon), RequiredPhrases(context))
    *_, state = search.iter_states(context.create_state(None), SegmentHistory(), plan)
    return resources.predictor, state


def list_last_words(text, plan, **options):
    _, state = search_plan(text, plan, **options)
    return [split_words(line)[-1] for line in state.text.text.splitlines()]


def test_line_is_replaced_when_its_rhyme_is_implausible():
    # "cat" is the best last word, but its only rhyme never follows a line's first word.
    text = "a cat\n" * 9 + "a sea\na tree\na dog dog dog hat dog\n"
    assert list_last_words(text, [LINE]) == ["cat"]
    assert set(list_last_words(text, COUPLET)) == {"sea", "tree"}


@pytest.mark.parametrize(("options", "is_forced"), [({}, False), ({"rhyme": "AA"}, True)], ids=str)
def test_implausible_rhyme_is_forced_only_on_request(options, is_forced):
    plan = [replace(RHYMED_LINE, rhyme_words=("cat",))]
    text = "".join(f"a {letter}un\n" for letter in "bdfghlmnprst") + "a dog dog hat\n"
    last_words = list_last_words(text, plan, **options)
    assert (last_words == ["hat"]) == is_forced


@pytest.mark.parametrize("last_word", ["cat", "dog"])
def test_following_text_selects_line(last_word):
    # The bigram model forgets a line at its line break, so a sentence ending carries the context.
    text = "a cat! purr\na dog? bark\n"
    following_text = {"cat": " purr", "dog": " bark"}[last_word]
    plan = [SegmentSpec(kind="sentence", word_count=2, following_text=following_text)]
    assert list_last_words(text, plan) == [last_word]


def test_state_has_probability_of_each_token():
    predictor, state = search_plan("a cat,\nthe hat\n", COUPLET)
    previous_ids = np.append(predictor.prefill([]), state.token_ids[:-1])
    expected = predictor.probabilities[previous_ids.astype(int), state.token_ids]
    assert state.probabilities == pytest.approx(expected)


@pytest.mark.parametrize(("is_widened", "expected"), [(False, [0.6] * 3), (True, [1] * 4)])
def test_rhyme_search_is_widened_on_request(monkeypatch, is_widened, expected):
    effort_multipliers = []
    find_candidates = SegmentDecoder.find_candidates

    def record_search(decoder, query, effort_multiplier):
        effort_multipliers.append(effort_multiplier)
        return find_candidates(decoder, query, effort_multiplier)

    monkeypatch.setattr(SegmentDecoder, "find_candidates", record_search)
    text = "a cat\na hat\na sea\na tree\na dog\na log\n"
    search_plan(text, COUPLET, DecodingSettings(widens_rhyme_search=is_widened))
    assert effort_multipliers[1:] == expected


def test_draft_that_awaits_same_rhyme_is_demoted():
    drafts = [
        Draft(
            score=score,
            history=SegmentHistory().add_rhyme_word(RHYMED_LINE, (word,)),
            build_state=None,
        )
        for score, word in [(10, "cat"), (9, "cat"), (8, "sea"), (0, "dog")]
    ]
    assert [draft.score for draft in _diversify_rhymes(drafts)] == [10, 8, 9, 0]
