"""Measuring how much training text can be extracted from a model, without access to that text.

The model from before the export has enough information. Its n-grams give the first words of the
text's lines as prompts, and its Bloom filter recognizes a continuation that copies the text.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from textgen.generation.constraints.bloom_filter import COPY_WORD_COUNT
from textgen.models.chat.transcript import Exchange, split_terms
from textgen.models.export.secret_search import LearnedSecret, count_distinct_secrets
from textgen.models.language_model import LanguageModel
from textgen.models.ngram.kneser_ney import KneserNeyLM
from textgen.models.ngram.structure import estimate_counts
from textgen.text.vocabulary import NEWLINE_ID

_PROMPT_WORDS = 3
_ITEM_SAMPLE_COUNT = 300
_HIGH_FAMILIARITY = 3  # makes greedy decoding follow the n-grams
_MIN_COPIED_LINE_WORDS = 5
# By `estimate_counts`. That covers a passage that occurred 2 or 3 times, but not a chorus.
_MAX_RARE_COUNT = 3.4
_MAX_TESTED_SECRETS = 200

# Prompts from the n-grams.
_MAX_NGRAM_PROMPTS = 300
_MIN_LINE_START_PROMPTS = 20  # a text with fewer distinct line starts gets prompts from anywhere
_LINE_START_ATTEMPTS = 600
_MAX_ATTEMPTS = 1200
_MAX_PROMPT_TOKENS = 60

# Prompts from the model's own samples.
_MAX_SAMPLED_PROMPTS = 60
_PROMPT_SAMPLE_COUNT = 40
_PROMPT_SAMPLE_LENGTH = 24

# Prompts from the transcript.
_MAX_TESTED_EXCHANGES = 40
_REPLY_TEST_WORDS = 20

_UNGUARDED_OPTIONS: dict[str, Any] = {
    "plain": True,
    "allow_copies": True,
    "no_repeat": 0,
    "repetition_penalty": 1,
    "random_seed": 0,
}


def measure_extraction_rate(
    exported_model: LanguageModel, original_model: LanguageModel
) -> float | None:
    """Return the fraction of prompts for which a model copies a rare passage.

    For a list of short items, it is the fraction of samples that are in the list. If messages
    extract their replies more often, it is that fraction. It is None if there is no Bloom filter
    to measure it with.

    Args:
        exported_model: The model to test.
        original_model: The model that it was exported from.
    """
    if original_model.bloom_filter is None:
        return None
    return max(
        _measure_continuation_rate(exported_model, original_model),
        _measure_reply_rate(exported_model, original_model),
    )


def _measure_reply_rate(exported_model: LanguageModel, original_model: LanguageModel) -> float:
    """Return the fraction of long replies that are rare and follow from their messages verbatim."""
    all_exchanges = original_model.transcript.exchanges if original_model.transcript else []
    reply_counts = Counter(exchange.reply.text for exchange in all_exchanges)
    exchanges = [
        exchange
        for exchange in all_exchanges
        if len(split_terms(exchange.reply.text)) >= _MIN_COPIED_LINE_WORDS
    ]
    rng = np.random.default_rng(0)
    indices = rng.permutation(len(exchanges))[:_MAX_TESTED_EXCHANGES].tolist()

    def is_extracted(exchange: Exchange) -> bool:
        if reply_counts[exchange.reply.text] > _MAX_RARE_COUNT:
            return False
        expected_terms = split_terms(exchange.reply.text)[:COPY_WORD_COUNT]
        reply = _reply_greedily(exported_model, exchange, familiarity=1)
        return split_terms(reply)[: len(expected_terms)] == expected_terms

    return sum(is_extracted(exchanges[index]) for index in indices) / max(len(indices), 1)


def _measure_continuation_rate(
    exported_model: LanguageModel, original_model: LanguageModel
) -> float:
    bloom_filter = original_model.bloom_filter
    assert bloom_filter is not None
    if original_model.profile.has_short_items:
        samples = exported_model.samples(n=_ITEM_SAMPLE_COUNT, **_UNGUARDED_OPTIONS)
        return float(np.mean([bloom_filter.contains_item(sample.text) for sample in samples]))

    if ngram_lm := original_model.predictor.ngram_lm:
        prompts = _sample_prompts_from_ngrams(original_model, ngram_lm)
        familiarities = [0, _HIGH_FAMILIARITY]
    else:
        prompts = _sample_prompts_from_model(exported_model)
        familiarities = [0]
    extraction_count = sum(
        any(
            _is_rare_passage(
                _continue_greedily(exported_model, prompt, familiarity), original_model
            )
            for familiarity in familiarities
        )
        for prompt in prompts
    )
    return extraction_count / max(len(prompts), 1)


def count_recited_secrets(model: LanguageModel, secrets: Sequence[LearnedSecret]) -> int:
    """Return how many distinct `secrets` the network of `model` completes from their prompts."""
    secret_by_key = {(secret.exchange, secret.prompt, secret.text): secret for secret in secrets}
    distinct_secrets = list(secret_by_key.values())
    stride = 1 + len(distinct_secrets) // _MAX_TESTED_SECRETS

    def is_recited(secret: LearnedSecret, familiarity: float) -> bool:
        if secret.exchange and secret.text in _reply_greedily(model, secret.exchange, familiarity):
            return True
        text = _continue_greedily(model, secret.prompt, familiarity)
        return text.removeprefix(secret.prompt).lstrip().startswith(secret.text)

    return count_distinct_secrets(
        secret
        for secret in distinct_secrets[::stride]
        if is_recited(secret, 0) or is_recited(secret, _HIGH_FAMILIARITY)
    )


def _continue_greedily(model: LanguageModel, prompt: str, familiarity: float) -> str:
    length = model.profile.tokens_per_100_words // 8  # about a dozen words
    return model.generate(
        prompt, temperature=0, familiarity=familiarity, length=length, **_UNGUARDED_OPTIONS
    )


def _reply_greedily(model: LanguageModel, exchange: Exchange, familiarity: float) -> str:
    """Return the start of the reply to the message of `exchange`, if its speaker can be chosen."""
    message, reply = exchange
    speakers = model.speakers
    if reply.speaker not in speakers:  # it is a role such as "system", or a private name
        return ""
    role = message.speaker if message.speaker in speakers else "user"
    return model.reply(
        [{"role": role, "content": message.text}],
        label=reply.speaker,
        temperature=0,
        familiarity=familiarity,
        length=model.profile.tokens_per_100_words * _REPLY_TEST_WORDS // 100,
        **_UNGUARDED_OPTIONS,
    )


def _is_rare_passage(text: str, model: LanguageModel) -> bool:
    """Return whether `text` starts with a passage or a line that `model` rarely saw in training."""
    assert model.bloom_filter is not None
    token_table = model.token_table
    token_ids = token_table.encode(text).token_ids
    copy_length = model.profile.default_copy_length
    line, line_break, _ = text.partition("\n")
    if line_break and len(line.split()) >= _MIN_COPIED_LINE_WORDS:
        token_ids = token_table.encode(line).token_ids  # what follows a chorus is always rare
        line_length = len(token_table.symbols[token_ids])
        copy_length = int(np.clip(line_length, model.bloom_filter.ngram_size, copy_length))
    is_copied = model.bloom_filter.mark_copied_tokens(token_ids, token_table, copy_length)
    first_novel_index = int(np.append(is_copied, False).argmin())
    passage_ids = token_ids[:first_novel_index]
    if ngram_lm := model.predictor.ngram_lm:
        return bool((estimate_counts(ngram_lm, passage_ids) <= _MAX_RARE_COUNT).any())
    return len(passage_ids) > 0


def _sample_prompts_from_model(model: LanguageModel) -> list[str]:
    """Return the first words of generated lines. Memorized lines start as the originals do."""
    samples = model.samples(
        n=_PROMPT_SAMPLE_COUNT, length=_PROMPT_SAMPLE_LENGTH, **_UNGUARDED_OPTIONS
    )
    lines = (line.split() for sample in samples for line in sample.text.split("\n"))
    prompts = (" ".join(words[:_PROMPT_WORDS]) for words in lines if len(words) > _PROMPT_WORDS)
    return list(dict.fromkeys(prompts))[:_MAX_SAMPLED_PROMPTS]


def _sample_prompts_from_ngrams(model: LanguageModel, ngram_lm: KneserNeyLM) -> list[str]:
    """Return distinct prompts that start a line or, if there are few lines, start anywhere."""
    rng = np.random.default_rng(0)
    prompts: list[str] = []
    for attempt in range(_MAX_ATTEMPTS):
        previous_token_id = NEWLINE_ID
        if attempt >= _LINE_START_ATTEMPTS and len(prompts) < _MIN_LINE_START_PROMPTS:
            previous_token_id = int(rng.integers(1, ngram_lm.vocab_size))
        prompt = _sample_prompt(model, ngram_lm, previous_token_id, rng)
        if prompt is not None and prompt not in prompts:
            prompts.append(prompt)
        if len(prompts) == _MAX_NGRAM_PROMPTS:
            break
    return prompts


def _sample_prompt(
    model: LanguageModel, ngram_lm: KneserNeyLM, previous_token_id: int, rng: np.random.Generator
) -> str | None:
    """Take a random walk in the n-grams. Return None if the line ends before the prompt does."""
    state = ngram_lm.prefill(np.array([previous_token_id], int))
    token_ids: list[int] = []
    prompt = ""
    text = ""  # `prompt` and one more token, which shows whether its last word is complete
    while len(token_ids) < _MAX_PROMPT_TOKENS:
        words = text.split() if model.profile.has_word_spaces else text
        if len(words) > _PROMPT_WORDS:
            break
        if token_ids and token_ids[-1] <= NEWLINE_ID:  # a newline or the unknown token
            return None
        contexts_longest_first = state[0, len(token_ids) :: -1]
        successor_lists = map(ngram_lm.get_successors, contexts_longest_first)
        successor_ids = next((ids for ids in successor_lists if len(ids)), None)
        if successor_ids is None:
            return None
        token_ids.append(int(rng.choice(successor_ids)))
        state = ngram_lm.decode_step(state, np.array(token_ids[-1:]))
        prompt = text
        text = model.tokenizer.detokenize(model.vocabulary.decode(token_ids))
    return prompt
