"""A tuned PyTorch LSTM. Its commands are:

train CONFIG_NAME TEXT_PATH MODEL_PATH [STEP_FRACTION [DEVICE [BATCH_SIZE]]]
evaluate MODEL_PATH TEXT_PATH TRAIN_PATH
sample VOCAB_SIZE EMBEDDING_DIM HIDDEN_SIZE
"""

import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import torch
from torch import nn

HAS_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()
DECAY_FRACTION = 0.6  # the learning rate falls linearly to zero over this final part of the run
EVALUATION_CHUNK_LENGTH = 2000
TIMED_TOKEN_COUNT = 1000
SAMPLING_TEMPERATURE = 0.8


@dataclass(frozen=True, kw_only=True)
class Config:
    """The hyperparameters. The defaults are those of the small character-level model."""

    is_word_level: bool = False  # this also ties the output weights to the embedding
    embedding_dim: int = 64
    hidden_size: int = 256
    sequence_length: int = 64
    learning_rate: float = 0.01
    weight_decay: float = 0.1
    max_grad_norm: float = 1.0
    input_dropout: float = 0.0
    output_dropout: float = 0.0
    epochs: int = 4


CONFIGS = {
    "small": Config(),
    "large": Config(hidden_size=384, weight_decay=0.2, output_dropout=0.2, epochs=8),
    "words": Config(
        is_word_level=True,
        embedding_dim=256,
        sequence_length=32,
        learning_rate=0.006,
        max_grad_norm=0.5,
        input_dropout=0.15,
        output_dropout=0.15,
        epochs=3,
    ),
}


class LSTMLanguageModel(nn.Module):
    def __init__(self, vocab_size, config):
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, config.embedding_dim)
        self.input_dropout = nn.Dropout(config.input_dropout)
        self.lstm = nn.LSTM(config.embedding_dim, config.hidden_size)
        self.output_dropout = nn.Dropout(config.output_dropout)
        self.lm_head = nn.Linear(config.hidden_size, vocab_size)
        if config.is_word_level:
            nn.init.uniform_(self.embedding.weight, -0.1, 0.1)
            self.lm_head.weight = self.embedding.weight

    def forward(self, token_ids, state):
        """Map (time, batch) `token_ids` to (time, batch, vocab_size) logits and the next state."""
        hidden, state = self.lstm(self.input_dropout(self.embedding(token_ids)), state)
        logits = self.lm_head(self.output_dropout(hidden))
        return logits, tuple(tensor.detach() for tensor in state)


def read_tokens(path, config):
    text = Path(path).read_text("utf-8")
    return text.replace("\n", " <eos> ").split() if config.is_word_level else list(text)


def encode_tokens(tokens, vocabulary):
    return torch.tensor([vocabulary[token] for token in tokens])


def train(config_name, text_path, model_path, step_fraction=1, device="cpu", batch_size=32):
    """Train for `step_fraction` of the config's steps, save, and return the tokens per second."""
    config = CONFIGS[config_name]
    batch_size = int(batch_size)
    tokens = read_tokens(text_path, config)
    vocabulary = {token: index for index, token in enumerate(sorted(set(tokens)))}
    token_ids = encode_tokens(tokens, vocabulary)

    torch.manual_seed(0)
    model = LSTMLanguageModel(len(vocabulary), config)
    if config.is_word_level:
        model.lm_head.bias.data = (token_ids.bincount() / len(token_ids)).log()
    model.to(device)

    stream_length = len(token_ids) // batch_size
    streams = token_ids[: stream_length * batch_size].view(batch_size, stream_length)
    streams = streams.t().contiguous().to(device)  # (stream_length, batch_size)
    offsets = range(0, stream_length - config.sequence_length, config.sequence_length)
    step_count = int(config.epochs * float(step_fraction) * len(offsets))

    optimizer = torch.optim.AdamW(
        model.parameters(), config.learning_rate, weight_decay=config.weight_decay, fused=True
    )
    scheduler = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(1, (1 - step / step_count) / DECAY_FRACTION)
    )
    is_gpu = device != "cpu"
    compute_dtype = torch.float16 if is_gpu else torch.bfloat16
    scaler = torch.amp.GradScaler(device, enabled=is_gpu)
    state = None
    for step in range(step_count):
        if step == 1:  # the first step compiles, and is not timed
            start_time = time.perf_counter()
        offset = offsets[step % len(offsets)]
        if offset == 0:
            state = None
        batch = streams[offset : offset + config.sequence_length + 1]
        with torch.autocast(device, compute_dtype, enabled=is_gpu or HAS_BFLOAT16):
            logits, state = model(batch[:-1], state)
            loss = nn.functional.cross_entropy(logits.flatten(0, 1), batch[1:].flatten())
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), config.max_grad_norm)
        scaler.step(optimizer)
        scaler.update()
        scheduler.step()
    loss.item()  # waits for the GPU
    seconds = time.perf_counter() - start_time

    weights = model.cpu().state_dict()
    torch.save({"config": config_name, "vocabulary": vocabulary, "weights": weights}, model_path)
    return {"tokens/s": (step_count - 1) * batch_size * config.sequence_length / seconds}


@torch.inference_mode()
def evaluate(model_path, text_path, train_path):
    """Return the loss on `text_path`, alone and interpolated with textgen's n-grams and cache."""
    checkpoint = torch.load(model_path)
    config = CONFIGS[checkpoint["config"]]
    vocabulary = checkpoint["vocabulary"]
    model = LSTMLanguageModel(len(vocabulary), config).eval()
    model.load_state_dict(checkpoint["weights"])
    target_ids = encode_tokens(read_tokens(text_path, config), vocabulary)
    train_ids = encode_tokens(read_tokens(train_path, config), vocabulary)
    newline_id = vocabulary["<eos>" if config.is_word_level else "\n"]
    input_ids = torch.cat([torch.tensor([newline_id]), target_ids[:-1]])

    feature_chunks = []
    probability_chunks = []
    state = None
    for start in range(0, len(input_ids), EVALUATION_CHUNK_LENGTH):
        chunk = slice(start, start + EVALUATION_CHUNK_LENGTH)
        hidden, state = model.lstm(model.embedding(input_ids[chunk]), state)
        distributions = model.lm_head(hidden).softmax(-1)  # (time, vocab_size)
        feature_chunks.append(hidden)
        probability_chunks.append(distributions[torch.arange(len(hidden)), target_ids[chunk]])
    probabilities = torch.cat(probability_chunks)

    def convert_to_textgen_ids(token_ids):
        """textgen reserves 0 for the unknown token, and 1 for the newline."""
        return torch.where(token_ids == newline_id, 1, token_ids + 2).numpy()

    loss = compute_interpolated_loss(
        features=torch.cat(feature_chunks).numpy(),
        probabilities=probabilities.numpy(),
        target_ids=convert_to_textgen_ids(target_ids),
        train_ids=convert_to_textgen_ids(train_ids),
        is_char_level=not config.is_word_level,
    )
    return {"loss": loss, "network_loss": -probabilities.log().mean().item()}


def compute_interpolated_loss(features, probabilities, target_ids, train_ids, is_char_level):
    """Return the loss after interpolating `probabilities` with textgen's n-grams and cache.

    This favours the peer: the weights are fitted to the evaluated text, and none of it is timed.
    """
    import numpy as np

    from textgen.data.token_sequence import TokenSequence
    from textgen.models.interpolation import ComponentScores, InterpolationConfig, fit_interpolation
    from textgen.models.neural_cache import INVERSE_TEMPERATURES, get_cache_size, score_with_cache
    from textgen.models.ngram.counting import train_kneser_ney
    from textgen.models.training.corpus_index import get_ngram_order

    vocab_size = int(train_ids.max()) + 1
    order = get_ngram_order(is_char_level)
    ngram_lm = train_kneser_ney(train_ids, vocab_size, order, is_list=False)
    cache_size = get_cache_size(is_char_level)
    scores = ComponentScores(
        is_unknown=np.zeros(len(target_ids), bool),
        neural_probabilities=probabilities,
        is_top_prediction=np.zeros(len(target_ids), bool),  # the loss does not depend on it
        ngram_probabilities=ngram_lm.score_sequence(TokenSequence(target_ids), is_list=False),
        cache_scores=score_with_cache(features, target_ids, cache_size, INVERSE_TEMPERATURES),
    )
    _, loss = fit_interpolation(scores, InterpolationConfig())
    return loss


@torch.inference_mode()
def time_sampling(vocab_size, embedding_dim, hidden_size):
    """Return the tokens per second of a plain decoding loop, with a temperature and no filter."""
    config = Config(embedding_dim=int(embedding_dim), hidden_size=int(hidden_size))
    model = LSTMLanguageModel(int(vocab_size), config).eval()
    token_id = torch.zeros(1, 1, dtype=torch.long)
    state = None
    rates = []
    for _ in range(5):
        start_time = time.perf_counter()
        for _ in range(TIMED_TOKEN_COUNT):
            hidden, state = model.lstm(model.embedding(token_id), state)
            logits = model.lm_head(hidden[0]) / SAMPLING_TEMPERATURE
            token_id = torch.multinomial(torch.softmax(logits, -1), 1)
        rates.append(TIMED_TOKEN_COUNT / (time.perf_counter() - start_time))
    return {"tokens/s": median(rates)}


COMMANDS = {"train": train, "evaluate": evaluate, "sample": time_sampling}

if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    print(json.dumps(COMMANDS[command](*arguments)))
