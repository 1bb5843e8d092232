import pytest

from tests.support.fake_predictor import build_context, build_resources
from textgen.errors import ParameterError
from textgen.generation.strategies.beam_search import BeamSearchStrategy
from textgen.generation.strategies.phrase_constrained import PhraseConstrainedStrategy
from textgen.generation.strategies.sampling import SamplingStrategy
from textgen.generation.strategies.segment_search.strategy import SegmentSearchStrategy
from textgen.generation.strategies.selection import select_strategies
from textgen.generation.verse.forms import Form


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, SegmentSearchStrategy),
        ({"include": "sea"}, SegmentSearchStrategy),
        ({"form": "free", "plain": True}, SamplingStrategy),
        ({"plain": True}, SamplingStrategy),
        ({"temperature": 0}, SamplingStrategy),
        ({"top_k": 1}, SamplingStrategy),
        ({"ban": "\n"}, SamplingStrategy),
        ({"beam": 2}, BeamSearchStrategy),
        ({"beam": 2, "include": "sea"}, PhraseConstrainedStrategy),
        ({"plain": True, "include": "sea"}, PhraseConstrainedStrategy),
        ({"ends_with": "sea", "length": 10}, PhraseConstrainedStrategy),
    ],
    ids=str,
)
def test_selection_with_learned_form(options, expected):
    context = build_context(build_resources(form=Form(kind="prose")), **options)
    assert type(select_strategies(context)[0]) is expected


@pytest.mark.parametrize(
    ("options", "expected"), [({}, SamplingStrategy), ({"rhyme": "AA"}, SegmentSearchStrategy)]
)
def test_selection_without_learned_form(options, expected):
    assert type(select_strategies(build_context(build_resources(), **options))[0]) is expected


def test_default_search_falls_back_to_sampling():
    strategies = select_strategies(build_context(build_resources(form=Form(kind="prose"))))
    assert [type(strategy) for strategy in strategies] == [SegmentSearchStrategy, SamplingStrategy]


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"form": "haiku", "beam": 2}, "`beam` and `form` conflict"),
        ({"form": "haiku", "plain": True}, "`plain` and `form` conflict"),
        ({"form": "haiku", "temperature": 0}, "`temperature=0` and `form` conflict"),
        ({"rhyme": "AA", "top_k": 1}, "`top_k=1` and `rhyme` conflict"),
        ({"syllables": 4, "ban": "\n"}, r"`ban=\n` and `syllables` conflict"),
        ({"plain": True, "effort": 2}, "`plain` and `effort` conflict"),
        ({"plain": True, "beam": 2, "top_p": 0.5}, "`top_p` and `beam` conflict"),
    ],
    ids=str,
)
def test_conflict_error_names_both_options(options, expected_message):
    with pytest.raises(ParameterError) as raised:
        select_strategies(build_context(build_resources(), **options))
    assert str(raised.value).startswith(expected_message)
