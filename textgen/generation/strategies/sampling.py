"""Plain sampling, one token at a time."""

from collections import Counter
from collections.abc import Generator
from functools import cached_property

from textgen.generation.budget import compute_batch_size
from textgen.generation.context import GenerationContext
from textgen.generation.hypotheses import FinishedHypothesis, HypothesisBatch
from textgen.generation.output import Sample, build_sample
from textgen.generation.samplers import Sampler
from textgen.generation.strategies.base import TokenLevelStrategy
from textgen.parallel import get_core_count, limit_blas_threads, map_in_threads


class SamplingStrategy(TokenLevelStrategy):
    """Samples each token from the model's distribution, or takes the best if it is greedy."""

    def __init__(self, context: GenerationContext) -> None:
        super().__init__(context)
        self._sampler = Sampler(context.config, context.rng, context.stats)

    def generate_batch(self, max_count: int) -> list[Sample]:
        context = self.context
        settings = context.resources.settings
        vocab_size = context.token_table.vocab_size
        batch_size = compute_batch_size(settings, vocab_size, context.max_new_tokens)
        # Most of a step is single-threaded passes over arrays, so a second batch can run alongside.
        use_two_threads = max_count > batch_size > 1 and not settings.is_multithreaded
        sample_count = min(max_count, 2 * batch_size if use_two_threads else batch_size)
        label_indices = [context.sample_label_index() for _ in range(sample_count)]
        if use_two_threads:
            return self._generate_in_two_threads(label_indices)
        return self._generate_for_labels(label_indices)

    def stream_sample(self) -> Generator[str, None, Sample]:
        context = self.context
        table = context.token_table
        label_index = context.sample_label_index()
        start = context.create_state(label_index).batch
        steps = context.loop.iter_steps(start, 1, context.max_new_tokens, self._sampler)
        text = context.prompt
        emitted_count = 0
        while True:
            try:
                batch = next(steps)
            except StopIteration as stop:
                return build_sample(context, stop.value[0], label_index)
            new_token_ids = batch.token_ids[0, emitted_count : batch.length]
            if not len(new_token_ids):
                continue
            if context.config.ban and not table.ends_word[new_token_ids[-1]]:
                continue  # backtracking can still replace a word that has not ended
            text = text._replace(token_ids=text.token_ids[-1:])  # decoding needs only the last
            text = table.append_tokens(text, new_token_ids.tolist())
            emitted_count = batch.length
            yield text.text

    def continue_hypothesis(
        self, start: HypothesisBatch, max_new_tokens: int
    ) -> FinishedHypothesis:
        return self.context.loop.decode(start, 1, max_new_tokens, self._sampler)[0]

    def _generate_for_labels(self, label_indices: list[int | None]) -> list[Sample]:
        """Return a sample for each of `label_indices`, in order, with one batch per label."""
        context = self.context
        hypotheses_by_label = {}
        for label_index, count in Counter(label_indices).items():
            start = context.create_state(label_index).batch
            hypotheses = context.loop.decode(start, count, context.max_new_tokens, self._sampler)
            # They are in order of finishing, which would put the shortest first.
            hypotheses.sort(key=lambda hypothesis: hypothesis.initial_row)
            hypotheses_by_label[label_index] = iter(hypotheses)
        return [
            build_sample(context, next(hypotheses_by_label[label_index]), label_index)
            for label_index in label_indices
        ]

    def _generate_in_two_threads(self, label_indices: list[int | None]) -> list[Sample]:
        """Always use two batches, so that a seed gives the same samples on any number of cores."""
        strategies = (self, self._second_thread_strategy)

        def generate_shard(shard_index: int) -> list[Sample]:
            return strategies[shard_index]._generate_for_labels(label_indices[shard_index::2])

        with limit_blas_threads(max(1, get_core_count() // 2)):
            first_shard, second_shard = map_in_threads(generate_shard, (0, 1))
        return first_shard + second_shard

    @cached_property
    def _second_thread_strategy(self) -> SamplingStrategy:
        return SamplingStrategy(self.context.fork())
