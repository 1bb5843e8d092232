import numpy as np
import pytest

from tests.support.fake_predictor import build_context, build_resources
from textgen.cancellation import Cancelled, cancel_when
from textgen.generation.config import GenerationConfig
from textgen.generation.constraints.banned_phrases import BannedPhrasesConstraint
from textgen.generation.constraints.base import FinishReason
from textgen.generation.loop import DecodingLoop
from textgen.generation.samplers import BeamSelector, Sampler, SamplingStats
from textgen.generation.stopping import CharacterCountCriterion, LineCountCriterion
from textgen.text.vocabulary import UNKNOWN_ID

CHAIN_TEXT = "a b c d\n"  # without smoothing, each token has one successor


class LoopHarness:
    def __init__(self, text=CHAIN_TEXT, level="word", smoothing=0):
        resources = build_resources(text, level, smoothing=smoothing)
        self.predictor = resources.predictor
        self.table = resources.token_table
        self.loop = DecodingLoop(self.predictor, self.table, familiarity=0)
        self.prompt = self.table.encode("")

    def prefill(self, *constraints):
        return self.loop.prefill(self.prompt, None, constraints)

    def decode(self, start, max_new_tokens, batch_size=1, max_retries=None, temperature=0):
        config = GenerationConfig(temperature=temperature, min_p=0)
        sampler = Sampler(config, np.random.default_rng(0), SamplingStats(), max_retries)
        return self.loop.decode(start, batch_size, max_new_tokens, sampler)

    def get_text(self, hypothesis):
        return self.table.decode(hypothesis.token_ids.tolist(), self.prompt)


def test_decoding_ends_at_token_limit():
    harness = LoopHarness()
    (hypothesis,) = harness.decode(harness.prefill(), max_new_tokens=3)
    assert harness.get_text(hypothesis) == "a b c"
    assert hypothesis.finish_reason == FinishReason.LENGTH


def test_stopping_criterion_gives_finish_reason():
    harness = LoopHarness()
    start = harness.prefill(LineCountCriterion(harness.table, 2))
    (hypothesis,) = harness.decode(start, max_new_tokens=50)
    assert harness.get_text(hypothesis) == CHAIN_TEXT * 2
    assert hypothesis.finish_reason == FinishReason.LINES


def test_hypothesis_is_stuck_when_every_token_is_rejected():
    harness = LoopHarness()
    start = harness.prefill(BannedPhrasesConstraint(harness.table, ["c"]))
    (hypothesis,) = harness.decode(start, max_new_tokens=10)
    assert harness.get_text(hypothesis) == "a b"
    assert hypothesis.finish_reason == FinishReason.STUCK


def test_finish_is_rejected_while_another_constraint_is_not_final():
    harness = LoopHarness(smoothing=0.1)
    start = harness.prefill(
        LineCountCriterion(harness.table, 1), CharacterCountCriterion(harness.table, 12, None)
    )
    (hypothesis,) = harness.decode(start, max_new_tokens=50)
    assert harness.get_text(hypothesis) == "a b c d a b c d\n"


def test_unknown_token_is_never_generated():
    harness = LoopHarness(smoothing=100)
    hypotheses = harness.decode(harness.prefill(), 20, batch_size=10, temperature=1)
    assert UNKNOWN_ID not in np.concatenate([hypothesis.token_ids for hypothesis in hypotheses])


@pytest.mark.parametrize("use_beam", [False, True], ids=["sampling", "beam"])
def test_probabilities_stay_aligned_as_rows_finish(use_beam):
    harness = LoopHarness(smoothing=0.5)
    start = harness.prefill(LineCountCriterion(harness.table, 1))
    if use_beam:
        hypotheses = harness.loop.decode(start, 1, 12, BeamSelector(8))
    else:
        hypotheses = harness.decode(start, 12, batch_size=8, temperature=1)
    assert len({len(hypothesis.token_ids) for hypothesis in hypotheses}) > 1
    for hypothesis in hypotheses:
        _, expected = harness.loop.force_tokens(start, hypothesis.token_ids.tolist())
        assert hypothesis.probabilities.tolist() == expected


def test_each_initial_row_finishes_once_despite_backtracking():
    harness = LoopHarness("ab ac ab ad\n", "char")
    start = harness.prefill(BannedPhrasesConstraint(harness.table, ["ab"]))
    hypotheses = harness.decode(start, 12, batch_size=8, temperature=1)
    assert sorted(hypothesis.initial_row for hypothesis in hypotheses) == list(range(8))


def test_backtracking_replaces_whole_banned_word():
    harness = LoopHarness("cat cat cat dog dog ", "char")
    harness.prompt = harness.table.encode("dog ")
    start = harness.prefill(BannedPhrasesConstraint(harness.table, ["cat"]))
    (hypothesis,) = harness.decode(start, max_new_tokens=8)
    assert harness.get_text(hypothesis) == "dog dog "


def test_banned_word_drops_hypothesis_without_backtracking():
    harness = LoopHarness("cat cat cat dog dog ", "char")
    start = harness.prefill(BannedPhrasesConstraint(harness.table, ["cat"]))
    (hypothesis,) = harness.decode(start, max_new_tokens=8, max_retries=3)
    assert hypothesis.finish_reason == FinishReason.BANNED_WORD


def test_forced_tokens_ignore_rejection():
    harness = LoopHarness()
    start = harness.prefill(BannedPhrasesConstraint(harness.table, ["b"]))
    batch, _ = harness.loop.force_tokens(start, harness.table.encode_exactly("a b"))
    (hypothesis,) = harness.decode(batch, max_new_tokens=2)
    assert harness.get_text(hypothesis) == "c d"


def test_added_constraint_counts_earlier_tokens():
    harness = LoopHarness()
    criterion = LineCountCriterion(harness.table, 2)
    earlier_ids = harness.table.encode_exactly(CHAIN_TEXT)
    start = harness.loop.add_constraints(
        harness.prefill(), [criterion], harness.prompt, earlier_ids
    )
    (hypothesis,) = harness.decode(start, max_new_tokens=50)
    assert harness.get_text(hypothesis) == CHAIN_TEXT


def test_decoding_can_be_cancelled():
    harness = LoopHarness()
    with cancel_when(lambda: True), pytest.raises(Cancelled):
        harness.decode(harness.prefill(), max_new_tokens=3)


def test_score_tokens_gives_log_probabilities_at_scored_positions():
    resources = build_resources()
    context = build_context(resources, "the")
    token_ids = np.array(
        [context.token_table.encode_exactly(text) for text in ("cat sat", "dog ran")]
    )
    is_scored = np.array([[True, False], [False, True]])
    scores = context.loop.score_tokens(context.create_state(None).batch, token_ids, is_scored)
    bigrams = resources.predictor.probabilities
    first = bigrams[context.prompt.token_ids[-1], token_ids[0, 0]]
    second = bigrams[token_ids[1, 0], token_ids[1, 1]]
    assert scores == pytest.approx(np.diag(np.log([first, second])))
