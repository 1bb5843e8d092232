"""The per-request objects that all decoding strategies share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textgen.generation.budget import compute_max_new_tokens, validate_beam_width
from textgen.generation.config import GenerationConfig
from textgen.generation.constraints.factory import build_constraints
from textgen.generation.hypotheses import GenerationState, HypothesisBatch
from textgen.generation.loop import DecodingLoop
from textgen.generation.resources import GenerationResources
from textgen.generation.samplers import SamplingStats
from textgen.generation.stopping import build_stopping_criteria


class GenerationContext:
    """One request: its encoded prompt, random state, constraints and token limit.

    Args:
        resources: The model.
        prompt: The text to continue.
        config: The request's options.
    """

    def __init__(
        self, resources: GenerationResources, prompt: str, config: GenerationConfig
    ) -> None:
        self.resources = resources
        self.config = config
        self.token_table = resources.token_table
        self.profile = resources.token_table.profile
        self.reply = resources.reply
        self.prompt = self.reply.header if self.reply else self.token_table.encode(prompt)
        self.is_list_item = self.profile.is_list and _describes_one_line(config)
        self.loop = DecodingLoop(resources.predictor, self.token_table, config.familiarity)
        self.stats = SamplingStats()

        seed = config.random_seed
        if seed is None and config.is_greedy:  # labels and searches still draw random numbers
            seed = 0
        self.rng = np.random.default_rng(seed)

        self._constraints = build_constraints(resources, config)
        self.stopping_criteria = build_stopping_criteria(
            self.token_table, config, prompt, self.is_list_item
        )
        if self.reply:
            self._constraints += self.reply.build_constraints()
            self.stopping_criteria += self.reply.build_stopping_criteria()
        self.max_new_tokens = compute_max_new_tokens(config, self.profile, self.is_list_item)
        validate_beam_width(resources.settings, config.beam, self.max_new_tokens)

        self._label_index = None
        if config.label is not None:
            self._label_index = self.profile.find_label_index(config.label)
        self._prefilled_batches: dict[tuple[int | None, bool], HypothesisBatch] = {}

    @property
    def prompt_token_count(self) -> int:
        """The length of the text that the request gives the model to read."""
        history_length = self.reply.history_length if self.reply else 0
        suffix_ids = self.token_table.encode(self.config.suffix or "").token_ids
        return history_length + len(self.prompt.token_ids) + len(suffix_ids)

    def fork(self) -> GenerationContext:
        """Return the same request with its own random state and constraints, for another thread."""
        config = replace(self.config, random_seed=int(self.rng.integers(2**63)))
        return GenerationContext(self.resources, self.prompt.text, config)

    def sample_label_index(self) -> int | None:
        """Return the requested label's index, or else draw one. None if the model has no labels."""
        fractions = list(self.profile.label_fractions.values())
        if self._label_index is not None or not fractions:
            return self._label_index
        return int(self.rng.choice(len(fractions), p=fractions))

    def create_state(
        self, label_index: int | None, *, with_stopping_criteria: bool = True
    ) -> GenerationState:
        """Return an empty sample for `label_index`. The prompt is prefilled once per label."""
        key = (label_index, with_stopping_criteria)
        if key not in self._prefilled_batches:
            criteria = self.stopping_criteria if with_stopping_criteria else []
            constraints = [*criteria, *self._constraints]
            self._prefilled_batches[key] = self.loop.prefill(self.prompt, label_index, constraints)
        batch = self._prefilled_batches[key]
        return GenerationState(batch, self.prompt, token_ids=[], probabilities=[])

    def append_tokens(self, state: GenerationState, token_ids: Sequence[int]) -> GenerationState:
        """Return `state` followed by `token_ids`, which the constraints cannot reject."""
        batch, probabilities = self.loop.force_tokens(state.batch, token_ids)
        return GenerationState(
            batch=batch,
            text=self.token_table.append_tokens(state.text, token_ids),
            token_ids=[*state.token_ids, *token_ids],
            probabilities=[*state.probabilities, *probabilities],
        )

    def is_copied_item(self, text: str) -> bool:
        """Return whether `text` is an item of the training list that may not be copied."""
        bloom_filter = self.resources.bloom_filter
        if bloom_filter is None or self.config.allow_copies or not self.profile.is_list:
            return False
        return bloom_filter.contains_item(text)


def _describes_one_line(config: GenerationConfig) -> bool:
    """Return whether a single item of a list can satisfy the form options of `config`."""
    relates_lines = config.form_option == "form" or config.rhyme or config.acrostic
    return not relates_lines and len(config.syllable_counts) <= 1
