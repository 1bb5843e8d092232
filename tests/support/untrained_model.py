"""A generator whose n-grams and Bloom filter are counted from a text, but that is not trained."""

from textgen.data.options import LoadOptions
from textgen.data.token_sequence import encode_corpus
from textgen.generation.constraints.bloom_filter import NGramBloomFilter
from textgen.generation.profile import CorpusProfile
from textgen.generation.token_table import TokenTable
from textgen.generation.verse.form_detection import detect_form
from textgen.models.bilstm.config import BiLSTMConfig, initialize_weights
from textgen.models.bilstm.inference import NumpyBiLSTM
from textgen.models.bilstm.model import BiLSTMModel
from textgen.models.interpolation import InterpolatedLM, InterpolationConfig
from textgen.models.neural_lm import RecurrentLM
from textgen.models.ngram.counting import train_kneser_ney
from textgen.models.serialization import serialize_form
from textgen.models.training.corpus_index import get_ngram_order
from textgen.text.tokenizers import build_tokenizer

MAX_VOCAB_SIZE = 50_000


def build_untrained_model(text, level="word", **profile_fields):
    """Return a model of `text` as it is, without masking. Its n-grams decide what it generates."""
    profile = CorpusProfile(level=level, **profile_fields)
    tokenizer = build_tokenizer(level, [text])
    vocabulary, sequence = encode_corpus([text], tokenizer, MAX_VOCAB_SIZE)
    token_counts = sequence.count_tokens(len(vocabulary))
    order = get_ngram_order(is_alphabetic=level == "char")
    ngram_lm = train_kneser_ney(sequence.token_ids, len(vocabulary), order, profile.is_list)

    token_table = TokenTable(tokenizer, vocabulary, profile)
    bloom_filter = NGramBloomFilter.allocate(token_table, token_counts)
    bloom_filter.add_tokens(sequence.token_ids, token_table)

    config = BiLSTMConfig(
        vocab_size=len(vocabulary), embedding_dim=4, hidden_size=4, label_count=len(profile.labels)
    )
    rnn = NumpyBiLSTM(config, initialize_weights(config, token_counts, seed=0))
    neural_lm = RecurrentLM(rnn, rnn.create_zero_state(1))
    return BiLSTMModel(
        tokenizer=tokenizer,
        vocabulary=vocabulary,
        profile=profile,
        predictor=InterpolatedLM(neural_lm, ngram_lm, InterpolationConfig(ngram_weight=9), profile),
        bloom_filter=bloom_filter,
        report={"training_tokens": len(sequence)},
        load_options=LoadOptions(),
        form_json=serialize_form(detect_form(text, profile, text)),
    )
