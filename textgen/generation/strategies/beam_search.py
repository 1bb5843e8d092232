"""Beam search for the most probable text."""

from textgen.generation.hypotheses import FinishedHypothesis, HypothesisBatch
from textgen.generation.output import Sample, build_sample
from textgen.generation.samplers import BeamSelector
from textgen.generation.strategies.base import TokenLevelStrategy


class BeamSearchStrategy(TokenLevelStrategy):
    """Keeps the `beam` most probable hypotheses at each step, and returns them best first."""

    def generate_batch(self, max_count: int) -> list[Sample]:
        context = self.context
        label_index = context.sample_label_index()
        hypotheses = self._search(context.create_state(label_index).batch, context.max_new_tokens)
        return [build_sample(context, hypothesis, label_index) for hypothesis in hypotheses]

    def continue_hypothesis(
        self, start: HypothesisBatch, max_new_tokens: int
    ) -> FinishedHypothesis:
        return self._search(start, max_new_tokens)[0]

    def _search(self, start: HypothesisBatch, max_new_tokens: int) -> list[FinishedHypothesis]:
        beam_width = self.context.config.beam
        assert beam_width is not None
        hypotheses = self.context.loop.decode(start, 1, max_new_tokens, BeamSelector(beam_width))
        return sorted(hypotheses, key=_get_sort_key)


def _get_sort_key(hypothesis: FinishedHypothesis) -> tuple[bool, float]:
    """Put valid hypotheses first, by mean loss per token, since the sum favours the shortest."""
    mean_loss = -hypothesis.log_probability / (len(hypothesis.token_ids) or 1)
    return not hypothesis.is_valid, mean_loss
