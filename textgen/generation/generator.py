"""The entry point of generation: from a prompt and options to samples."""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from itertools import batched
from typing import NamedTuple

from textgen.errors import ParameterError, TextgenError, validate_range
from textgen.generation.config import MAX_SAMPLE_COUNT, GenerationConfig
from textgen.generation.constraints.base import FinishReason
from textgen.generation.constraints.bloom_filter import hash_item
from textgen.generation.context import GenerationContext
from textgen.generation.output import Sample, join_list_items
from textgen.generation.resources import GenerationResources
from textgen.generation.strategies.base import DecodingStrategy, UnmetOptionError
from textgen.generation.strategies.selection import select_strategies
from textgen.generation.strategies.verification import SampleVerifier
from textgen.messages import Message

_MAX_LISTED_UNKNOWN_TOKENS = 10
# Copy rejections beyond this rate per word, plus the allowance, indicate a memorized text.
_MAX_COPY_REJECTION_RATE = 0.07
_COPY_REJECTION_ALLOWANCE = 2
# In samples. It is fixed, so that a seed gives the same samples on any number of cores.
_SHARD_SIZE = 5


class Shard(NamedTuple):
    """Consecutive samples of a request, which do not depend on its other samples."""

    random_seed: int
    sample_count: int


# Starts `TextGenerator.generate_shard` for each shard, and returns the results in order.
type ShardMapper = Callable[[list[Shard]], Iterable[Iterable[Sample]]]


class TextGenerator:
    """Generates the samples of one request.

    Args:
        resources: The model.
        prompt: The text to continue.
        config: The request's options.
    """

    def __init__(
        self, resources: GenerationResources, prompt: str, config: GenerationConfig
    ) -> None:
        self.context = GenerationContext(resources, prompt, config)
        self._prompt = prompt
        self._strategies = select_strategies(self.context)
        self._verifier = SampleVerifier(self.context)

    @property
    def strategy(self) -> DecodingStrategy:
        """The preferred strategy. Another is used only when its samples fail verification."""
        return self._strategies[0]

    @property
    def notes(self) -> list[str]:
        """Warnings for the user. Generation can add to the end of the list."""
        notes = list(self.context.resources.notes)
        if unknown_tokens := self.context.prompt.unknown_tokens:
            listing = ", ".join(unknown_tokens[:_MAX_LISTED_UNKNOWN_TOKENS])
            if len(unknown_tokens) > _MAX_LISTED_UNKNOWN_TOKENS:
                listing += f" and {len(unknown_tokens) - _MAX_LISTED_UNKNOWN_TOKENS:,} more"
            notes.append(f"The model has not seen: {listing}.")
        stats = self.context.stats
        word_count = stats.token_count * 100 / self.context.profile.tokens_per_100_words
        max_rejections = _MAX_COPY_REJECTION_RATE * word_count + _COPY_REJECTION_ALLOWANCE
        if stats.rejected_copy_count > max_rejections:
            note = Message(
                "The model has memorized much of its training text: many tokens were rejected "
                "as copies. Train it on more text, or set `allow_copies=True`."
            )
            notes.append(note)
        return notes

    def allow_truncation(self) -> None:
        """Return a form or a count that `length` cuts short, instead of raising an error."""
        self._verifier.allows_truncation = True

    def generate_samples(
        self, sample_count: int, map_shards: ShardMapper | None = None
    ) -> Iterator[Sample]:
        """Validate `sample_count`, and return an iterator that generates that many samples.

        Args:
            sample_count: The number of samples.
            map_shards: Generates shards in parallel. The samples are the same without it.
        """
        validate_range("n", sample_count, 1, MAX_SAMPLE_COUNT)
        config = self.context.config
        items_per_sample = (config.num_lines or 1) if self.context.is_list_item else 1
        total_count = sample_count * items_per_sample
        if config.beam and total_count > config.beam:
            message = Message(
                "`beam={beam}` gives at most {beam} samples, not {total_count:,}. "
                "Increase `beam` or lower `n`.",
                beam=config.beam,
                total_count=total_count,
            )
            raise ParameterError(message, "beam", config.beam)

        if config.beam or (self._is_independent_item and not config.allow_copies):
            samples = self._generate_unique_samples(total_count)
        elif self.strategy.uses_shards and total_count > _SHARD_SIZE:
            samples = self._generate_in_shards(total_count, map_shards)
        else:
            samples = self._generate_any_samples(total_count)
        if items_per_sample == 1:
            return samples
        return map(join_list_items, batched(samples, items_per_sample, strict=True))

    def generate_shard(self, shard: Shard) -> Iterator[Sample]:
        """Return an iterator that generates `shard`, whatever this generator has done before."""
        config = replace(self.context.config, random_seed=shard.random_seed)
        generator = TextGenerator(self.context.resources, self._prompt, config)
        generator._verifier.allows_truncation = self._verifier.allows_truncation
        return generator._generate_any_samples(shard.sample_count)

    def stream_text(self) -> Generator[str, None, Sample]:
        """Yield one sample's continuation in pieces, each once it is final. Return the sample."""
        emitted_length = len(self.context.prompt.text)
        may_be_discarded = self._is_independent_item or self.context.config.beam
        if may_be_discarded or self._verifier.expects_retries:
            sample = next(self.generate_samples(1))
        else:
            partial_texts = self.strategy.stream_sample()
            try:
                while True:
                    text = next(partial_texts)
                    if self.context.reply:
                        text = self.context.reply.trim_partial_text(text)
                    if len(text) > emitted_length:
                        yield text[emitted_length:]
                        emitted_length = len(text)
            except StopIteration as stop:
                sample = stop.value
            self._verifier.verify_sample(sample)
        if len(sample.text) > emitted_length:
            yield sample.text[emitted_length:]
        return sample

    def _append_suffix(self, sample: Sample) -> Sample:
        suffix = self.context.config.suffix
        return replace(sample, text=sample.text + suffix) if suffix else sample

    def _generate_verified_batch(self, needed_count: int) -> list[Sample]:
        """Return at least one sample that satisfies the options, from the first strategy that can.

        Raises:
            UnmetOptionError: The failure of the last attempt.
        """
        failures: list[UnmetOptionError] = []
        for strategy in self._strategies:
            max_attempts = 1 if self._is_deterministic else strategy.max_attempts
            max_failure_count = len(failures) + max_attempts
            while len(failures) < max_failure_count:
                batch_size = needed_count + len(failures)  # larger batches are more efficient
                if samples := self._attempt_batch(strategy, batch_size, failures):
                    return samples
        raise failures[-1]

    def _attempt_batch(
        self, strategy: DecodingStrategy, max_count: int, failures: list[UnmetOptionError]
    ) -> list[Sample]:
        """Return the valid samples of one batch, and add the errors of the rest to `failures`."""
        try:
            samples = strategy.generate_batch(max_count)
        except UnmetOptionError as error:
            failures.append(error)
            return []
        valid_samples = []
        for sample in samples:
            try:
                self._verifier.verify_sample(sample)
            except UnmetOptionError as error:
                failures.append(error)
            else:
                valid_samples.append(self._append_suffix(sample))
        return valid_samples

    def _generate_any_samples(self, sample_count: int) -> Iterator[Sample]:
        remaining_count = sample_count
        while remaining_count > 0:
            samples = self._generate_verified_batch(remaining_count)[:remaining_count]
            remaining_count -= len(samples)
            yield from samples

    def _generate_in_shards(
        self, sample_count: int, map_shards: ShardMapper | None
    ) -> Iterator[Sample]:
        """Yield the same first samples as for a smaller `sample_count`, and then the shards."""
        (seed_rng,) = self.context.rng.spawn(1)
        shards = [
            Shard(int(seed_rng.integers(2**63)), min(_SHARD_SIZE, sample_count - start))
            for start in range(_SHARD_SIZE, sample_count, _SHARD_SIZE)
        ]
        results = map_shards(shards) if map_shards else map(self.generate_shard, shards)
        yield from self._generate_any_samples(_SHARD_SIZE)
        for samples in results:
            yield from samples

    def _generate_unique_samples(self, sample_count: int) -> Iterator[Sample]:
        """Yield samples that differ from one another and from the items of the training text."""
        is_list_item = self.context.is_list_item
        max_discarded_count = self._get_max_consecutive_discards()
        seen_hashes: set[int] = set()
        discarded_count = 0  # since the last sample that was kept
        while True:
            # Generate more than are needed, since some will be discarded.
            batch_size = 2 * (sample_count - len(seen_hashes)) + discarded_count
            for sample in self._generate_verified_batch(batch_size):
                text_hash = hash_item(sample.text) if is_list_item else hash(sample.text)
                is_incomplete = is_list_item and sample.ended == FinishReason.STUCK
                is_duplicate = text_hash in seen_hashes or self.context.is_copied_item(sample.text)
                if is_incomplete or is_duplicate:
                    discarded_count += 1
                    if discarded_count >= max_discarded_count:
                        raise self._build_shortfall_error(len(seen_hashes), sample_count)
                    continue
                seen_hashes.add(text_hash)
                discarded_count = 0
                yield sample
                if len(seen_hashes) == sample_count:
                    return

    @property
    def _is_independent_item(self) -> bool:
        """Whether a sample is a list item, and not a reply, whose constraints prevent copies."""
        return self.context.is_list_item and not self.context.reply

    @property
    def _is_deterministic(self) -> bool:
        """Whether a retry gives the same samples."""
        config = self.context.config
        return config.is_greedy and not config.has_required_phrases

    def _get_max_consecutive_discards(self) -> int:
        config = self.context.config
        if self._is_deterministic:
            return config.beam or len(self.context.profile.label_fractions) or 1
        return self.strategy.max_consecutive_discards

    def _build_shortfall_error(self, generated_count: int, sample_count: int) -> TextgenError:
        message = Message(
            "Generated {generated_count:,} of {sample_count:,} unique samples. The rest were "
            "training items, duplicates or too long. Increase `temperature` ({temperature}) or "
            "set `allow_copies=True`.",
            generated_count=generated_count,
            sample_count=sample_count,
            temperature=self.context.config.temperature,
        )
        return TextgenError(message)
