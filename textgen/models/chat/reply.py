"""Preparing the generation of one reply."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from textgen.data.report import format_count
from textgen.data.token_sequence import TokenSequence
from textgen.errors import ParameterError
from textgen.generation.config import GenerationConfig
from textgen.generation.constraints.base import AnyConstraint, StoppingCriterion
from textgen.generation.constraints.bloom_filter import NGramBloomFilter
from textgen.generation.generator import TextGenerator
from textgen.generation.hypotheses import sum_log_probabilities
from textgen.generation.resources import GenerationResources, ReplySpec
from textgen.generation.token_table import EncodedText, TokenTable
from textgen.messages import Message
from textgen.models.chat.constraints import (
    ForcedTokensProcessor,
    NovelMessageConstraint,
    TurnEndCriterion,
)
from textgen.models.chat.dialogue import Dialogue
from textgen.models.chat.messages import Messages, resolve_messages
from textgen.models.chat.predictor import HistoryLM
from textgen.models.chat.transcript import ReplyIndex, Transcript, Turn
from textgen.models.interpolation import InterpolatedLM
from textgen.text.vocabulary import UNKNOWN_ID

if TYPE_CHECKING:
    from textgen.generation.verse.lexicon import Lexicon

_MAX_HISTORY_WORDS = 300
_MAX_EXAMPLE_COUNT = 3
_MAX_EXAMPLE_WORDS = 80  # in one exchange
_MAX_CHARACTERS_PER_TOKEN = 40  # bounds the part of a long message that is tokenized
# The options that a reply from the training text satisfies, whatever it says.
_RECORDED_REPLY_OPTIONS = frozenset(
    {
        "allow_copies",
        "label",
        "length",
        "stop",
        "random_seed",
        "temperature",
        "top_k",
        "top_p",
        "min_p",
        "familiarity",
        "repetition_penalty",
        "plain",
        "beam",
    }
)


class ReplyContext:
    """A conversation, encoded for the speaker whose turn it is.

    The model reads a few training exchanges that resemble the last message, then the conversation.

    Args:
        messages: As for `LanguageModel.reply`.
        speaker: Who replies.
        dialogue: The model's speakers.
        transcript: Its training turns, if it has kept them.
        predictor: Its predictor.
        token_table: Its tokens.

    Attributes:
        predictor: The model's predictor, after the conversation.
    """

    def __init__(
        self,
        messages: Messages,
        speaker: str,
        *,
        dialogue: Dialogue,
        transcript: Transcript | None,
        predictor: InterpolatedLM,
        token_table: TokenTable,
    ) -> None:
        self._dialogue = dialogue
        self._token_table = token_table
        self._profile = token_table.profile
        self._has_history_labels = predictor.reads_speaker_labels
        self.speaker = speaker
        self._index = transcript.get_reply_index(self.speaker) if transcript else ReplyIndex(())
        partner = dialogue.select_partner(self.speaker, self._index.usual_partner)
        turns, self._ignored_count = resolve_messages(messages, dialogue, self.speaker, partner)

        has_question = bool(turns) and turns[-1].speaker != self.speaker
        self._question = turns[-1].text if has_question else ""
        self._history = self._encode_latest_turns([*self._list_example_turns(), *turns])
        self._header_ids = token_table.encode(dialogue.header_by_name[self.speaker]).token_ids
        self.predictor = HistoryLM(predictor, self._profile, self._history)

    def create_generator(
        self, resources: GenerationResources, config: GenerationConfig
    ) -> TextGenerator:
        """Return the generator of the reply, given `config` and `resources` with `predictor`."""
        if config.suffix:
            message = Message("A reply has no gap to fill. Omit `suffix`.")
            raise ParameterError(message, "suffix", config.suffix)
        recorded_ids = self._find_recorded_reply(config)
        if recorded_ids is not None:
            config = replace(config, no_repeat=0, length=config.length or len(recorded_ids))
        config = replace(config, label=self.speaker if self._profile.is_conversation else None)

        unknown_tokens = self._token_table.encode(self._truncate(self._question)).unknown_tokens
        spec = ReplySpec(
            speaker=self.speaker,
            header=EncodedText("", self._header_ids, unknown_tokens),
            history_length=len(self._history),
            trim_partial_text=self._dialogue.trim_partial_turn,
            build_constraints=lambda: self._build_constraints(config, resources.bloom_filter),
            build_stopping_criteria=lambda: self._build_criteria(config, recorded_ids),
        )
        notes = resources.notes
        if self._ignored_count:
            messages = format_count(self._ignored_count, "system or tool message{s}")
            notes = (*notes, f"Ignored {messages}, because the training text has none.")
        reply_resources = replace(
            resources,
            reply=spec,
            has_learned_form=False,  # so that tokens are streamed, unless an option needs a search
            get_lexicon=lambda: _remove_speakers(resources.get_lexicon()),
            notes=notes,
        )
        return TextGenerator(reply_resources, "", config)

    def score_reply(self, text: str) -> float:
        """Return the log-probability that the reply is `text`."""
        profile = self._profile
        label_index = 0 if profile.labels else None  # a play may have styles as well as speakers
        if profile.is_conversation:
            label_index = profile.find_label_index(self.speaker)
        reply_ids = self._encode_reply(text.strip())
        probabilities = self.predictor.score_continuation(self._header_ids, reply_ids, label_index)
        return sum_log_probabilities(probabilities)

    def _list_example_turns(self) -> list[Turn]:
        max_length = self._convert_words_to_tokens(_MAX_EXAMPLE_WORDS)
        exchanges = self._index.find_similar_exchanges(self._question, _MAX_EXAMPLE_COUNT)
        return [
            turn
            for exchange in exchanges
            if sum(len(self._encode_turn(turn)) for turn in exchange) <= max_length
            for turn in exchange
        ]

    def _encode_latest_turns(self, turns: Sequence[Turn]) -> TokenSequence:
        """Encode as many of the last `turns` as fit in the history, or the end of the last one."""
        max_length = self._convert_words_to_tokens(_MAX_HISTORY_WORDS)
        sequences: list[TokenSequence] = []
        total_length = 0
        for turn in reversed(turns):
            sequence = self._encode_turn(turn)
            total_length += len(sequence)
            if sequences and total_length > max_length:
                break
            sequences.append(sequence[-max_length:])
        if not sequences:
            return TokenSequence(np.zeros(0, np.int64))
        return TokenSequence.concatenate(sequences[::-1])

    def _encode_turn(self, turn: Turn) -> TokenSequence:
        text = self._dialogue.format_turn(turn._replace(text=self._truncate(turn.text)))
        token_ids = self._token_table.encode(text).token_ids
        if not self._has_history_labels:
            return TokenSequence(token_ids)
        label_index = self._profile.find_label_index(turn.speaker)
        return TokenSequence(token_ids, np.full(len(token_ids), label_index))

    def _encode_reply(self, text: str) -> np.ndarray:
        """Return the tokens that follow the header, up to the line breaks that end the turn."""
        dialogue = self._dialogue
        turn_text = dialogue.format_turn(Turn(self.speaker, text))
        if dialogue.is_single_line:
            turn_text = turn_text.rstrip() + "\n"
        return self._token_table.encode(turn_text).token_ids[len(self._header_ids) :]

    def _find_recorded_reply(self, config: GenerationConfig) -> np.ndarray | None:
        """Return the tokens of the speaker's only reply to the question, if `config` allows it."""
        option_names = {option.partition("=")[0] for option in config.active_options}
        if not (config.allow_copies and option_names <= _RECORDED_REPLY_OPTIONS):
            return None
        text = self._index.find_only_reply(self._question)
        if not text:
            return None
        token_ids = self._encode_reply(text)
        return None if UNKNOWN_ID in token_ids else token_ids  # a part was masked, or is too rare

    def _build_constraints(
        self, config: GenerationConfig, bloom_filter: NGramBloomFilter | None
    ) -> list[AnyConstraint]:
        if bloom_filter is None or config.allow_copies or not self._profile.is_list:
            return []
        return [NovelMessageConstraint(self._token_table, bloom_filter)]

    def _build_criteria(
        self, config: GenerationConfig, recorded_ids: np.ndarray | None
    ) -> list[StoppingCriterion[Any]]:
        if recorded_ids is not None:
            return [ForcedTokensProcessor(recorded_ids)]
        if self._profile.is_list or config.requests_form:  # an item and a poem have their own ends
            return []
        dialogue = self._dialogue
        can_end = dialogue.is_single_line or not (config.num_lines or config.sentences)
        return [TurnEndCriterion(self._token_table, dialogue, can_end)]

    def _truncate(self, text: str) -> str:
        max_token_count = self._convert_words_to_tokens(_MAX_HISTORY_WORDS)
        return text[-max_token_count * _MAX_CHARACTERS_PER_TOKEN :]

    def _convert_words_to_tokens(self, word_count: int) -> int:
        return word_count * self._profile.tokens_per_100_words // 100


def _remove_speakers(lexicon: Lexicon) -> Lexicon:
    """Return a copy with which a search plans one speech, and not a scene or a stanza."""
    speech_lexicon = copy(lexicon)
    speech_lexicon.form = replace(lexicon.form, speaker_fractions={}, stanzas=())
    return speech_lexicon
