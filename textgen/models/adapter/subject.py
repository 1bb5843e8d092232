"""The subject of a text, for a model whose backbone knows which words are related to it."""

import math
from heapq import nlargest
from operator import itemgetter

import numpy as np

from textgen.errors import ParameterError
from textgen.generation.token_table import TokenTable
from textgen.generation.verse.lexicon import Lexicon
from textgen.messages import Message
from textgen.models.adapter.backbone import Backbone
from textgen.models.neural_cache import MIN_PROBABILITY
from textgen.models.subject.words import (
    MIN_WORD_LETTERS,
    Subject,
    describe_unknown_words,
    normalize_weights,
    split_subject,
)

# After a bare title, the model tends to repeat it or to write more headings.
_TITLE_TEMPLATE = "A {genre} about {subject}:\n\n"
# After one example, the next token's distribution is a list of the subject's words.
_PROMPT_TEMPLATE = "Words about school: teacher, lesson, desk, learn\nWords about {subject}:"
_NEUTRAL_SUBJECTS = ("life", "things", "people")  # their words are those of any such list
_CANDIDATE_COUNT = 200
_MAX_RELATED_WORDS = 30
_MULTI_TOKEN_WORD_WEIGHT = 0.15  # relative to 1 for all the related words


def build_pretrained_subject(
    about: str, backbone: Backbone, token_table: TokenTable, lexicon: Lexicon
) -> Subject:
    """Return a title and related words for a subject.

    Args:
        about: The subject, as the user gave it.
        backbone: The pretrained model.
        token_table: The model's tokens.
        lexicon: The model's words.
    """
    words = split_subject(about, token_table)
    known_words = [word for word in words if token_table.encode_exactly(word)]
    if not known_words:
        message = Message(
            "`about` must have a word in a script that the model knows, not {about!r}.", about=about
        )
        raise ParameterError(message, "about", about)

    about = " ".join(about.split())
    lexicon = lexicon.with_words(known_words)
    related_words = _find_related_words(about, backbone, token_table, lexicon)
    weights = normalize_weights(related_words)
    for word in known_words:  # the related words include those that are one token
        if not related_words or f" {word}" not in token_table.vocabulary:
            weights[word] = _MULTI_TOKEN_WORD_WEIGHT
    genre = "poem" if lexicon.form.stanzas else "scene"
    title = _TITLE_TEMPLATE.format(genre=genre, subject=about)
    if token_table.profile.is_list:  # it would be read as an item
        title = ""
    notes = describe_unknown_words([word for word in words if word not in known_words])
    return Subject(normalize_weights(weights), lexicon, title, notes)


def _find_related_words(
    subject: str, backbone: Backbone, token_table: TokenTable, lexicon: Lexicon
) -> dict[str, float]:
    """Return scores for words of `lexicon`. The other tokens are mostly fragments of words."""

    def predict_word(topic: str) -> np.ndarray:
        prompt = token_table.encode(_PROMPT_TEMPLATE.format(subject=topic))
        return backbone.predict_without_prefix(prompt.token_ids)

    probabilities = predict_word(subject)
    baseline = np.mean([predict_word(topic) for topic in _NEUTRAL_SUBJECTS], axis=0)
    scores: dict[str, float] = {}
    for token_id in np.argsort(-probabilities)[:_CANDIDATE_COUNT].tolist():
        word = token_table.tokens[token_id].removeprefix(" ")
        probability = float(probabilities[token_id])
        ratio = probability / float(baseline[token_id] + MIN_PROBABILITY)
        if len(word) >= MIN_WORD_LETTERS and word in lexicon.frequencies and ratio > 1:
            # Pointwise mutual information, weighted so that it does not select the rarest words.
            scores[word] = math.sqrt(probability) * math.log(ratio)
    return dict(nlargest(_MAX_RELATED_WORDS, scores.items(), key=itemgetter(1)))
