"""The training time and the loss of language models."""

import json
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import count, pairwise
from statistics import mean, median
from typing import NamedTuple

import numpy as np

import textgen
from benchmarks.datasets import read_review_text
from benchmarks.harness import evaluate_generator, run_peer

TEXTBOOK_EPOCHS = 100
TEXTBOOK_ACCURACY_EPOCH = 12  # when the preset's training accuracy is compared with stock Keras's

STEP_BATCH_SIZE = 32
STEP_SEQUENCE_LENGTH = 64
STEP_CORPUS_CHARACTERS = 530_000  # with fewer, textgen would choose a shorter sequence length

MAX_TEST_CHARACTERS = 100_000
MIN_NGRAM_LOSS_GAIN = 0.002  # in nats. The search for the best n-gram order stops below this.


class CorpusCase(NamedTuple):
    name: str
    text: str
    level: str
    flags: Sequence[object] = ()


def evaluate_losses(model_path, text_path):
    scores = evaluate_generator(model_path, text_path)
    return {key: scores[key] for key in ("loss", "perplexity", "network_loss")}


def compute_kneser_ney_loss(model_path, train_path, test_path):
    """Return the test loss of a Kneser-Ney model at its best order, with the model's tokens."""
    from textgen.data.token_sequence import TokenSequence
    from textgen.models.ngram.counting import train_kneser_ney

    model = textgen.load(model_path)

    def encode_file(path):
        return model.vocabulary.encode(model.tokenizer.tokenize(path.read_text("utf-8")))

    train_ids = encode_file(train_path)
    test_sequence = TokenSequence(encode_file(test_path))
    is_list = model.profile.is_list
    best_loss = np.inf
    for order in count(2):
        ngram_lm = train_kneser_ney(train_ids, len(model.vocabulary), order, is_list)
        loss = float(-np.log(ngram_lm.score_sequence(test_sequence, is_list)).mean())
        if loss > best_loss - MIN_NGRAM_LOSS_GAIN:
            return min(loss, best_loss)
        best_loss = loss


def measure_lyrics(context):
    """The default run on the lyrics, against the textbook recipe in stock Keras."""
    corpus_path = context.get_corpus_path("irish-lyrics.txt")
    epochs = 2 if context.quick else 30
    peer = run_peer("textbook", "train", corpus_path, epochs)
    projected_seconds = peer.seconds + (TEXTBOOK_EPOCHS - epochs) * peer.json["epoch_seconds"]
    peer_metrics = {
        "projected_to_100": projected_seconds,
        "accuracy_at_12": peer.json["accuracy"][:TEXTBOOK_ACCURACY_EPOCH][-1],
    }
    yield f"stock Keras, {epochs} epochs", peer.cost | peer_metrics

    _, training = context.train("lyrics", corpus_path)
    speedups = {
        "speedup": peer.seconds / training.seconds,
        "projected_speedup": projected_seconds / training.seconds,
    }
    yield "textgen", training.cost | speedups


def measure_textbook(context):
    """The textbook preset: its training accuracy, and its memory as tokens × vocabulary grows."""
    lyrics_path = context.get_corpus_path("irish-lyrics.txt")
    epochs = 1 if context.quick else TEXTBOOK_ACCURACY_EPOCH
    run_directory, training = context.train(
        "textbook", lyrics_path, "--preset", "textbook", "--epochs", epochs
    )
    final_record = json.loads((run_directory / "history.jsonl").read_text().splitlines()[-1])
    yield f"lyrics, {epochs} epochs", training.cost | {"accuracy": final_record["accuracy"]}

    ptb_path = context.get_corpus_path("ptb.train.txt")
    _, training = context.train("textbook", ptb_path, "--preset", "textbook", "--time", 12)
    yield "PTB (one-hot labels: 33 GB)", training.cost


def measure_irish(context):
    """Test perplexity of the default run on the cleaned lyrics."""
    train_path = context.get_corpus_path("irish.train.txt")
    test_path = context.get_corpus_path("irish.test.txt")
    run_directory, training = context.train("irish", train_path, "--pretokenized")
    yield "textgen", training.cost | evaluate_losses(run_directory, test_path)


def measure_names(context):
    """Test loss of the default run on names."""
    train_path = context.get_corpus_path("names.train.txt")
    test_path = context.get_corpus_path("names.test.txt")
    run_directory, training = context.train("names", train_path, "--lines")
    metrics = evaluate_losses(run_directory, test_path)
    metrics["Kneser-Ney"] = compute_kneser_ney_loss(run_directory, train_path, test_path)
    yield "textgen", training.cost | metrics


def compare_with_pytorch(context, corpus_name, peer_config_names, flags):
    """Train each PyTorch config, and then textgen with `flags` in fractions of the last's time."""
    train_path = context.get_corpus_path(f"{corpus_name}.train.txt")
    valid_path = context.get_corpus_path(f"{corpus_name}.valid.txt")
    test_path = context.get_corpus_path(f"{corpus_name}.test.txt")
    peer_model_path = context.work_directory / "peer.pt"
    step_fraction = 0.1 if context.quick else 1
    for name in peer_config_names:
        peer = run_peer("torch_lstm", "train", name, train_path, peer_model_path, step_fraction)
        peer_losses = run_peer("torch_lstm", "evaluate", peer_model_path, valid_path, train_path)
        yield f"PyTorch, {name}", peer.cost | peer_losses.json

    for time_fraction in [0.5] if context.quick else [0.25, 0.5]:
        run_directory, training = context.train(
            f"{corpus_name}-timed", train_path, *flags, "--time", peer.seconds * time_fraction
        )
        metrics = {
            **training.cost,
            "speedup": peer.seconds / training.seconds,
            **evaluate_losses(run_directory, valid_path),
        }
        yield f"textgen, {time_fraction:g} of that time", metrics
    if test_path.exists():
        yield "the same model, on the test file", evaluate_losses(run_directory, test_path)


def measure_shakespeare(context):
    """Character-level validation loss on Shakespeare, against a tuned PyTorch LSTM."""
    yield from compare_with_pytorch(context, "shakespeare", ["small", "large"], ["--level", "char"])


def measure_ptb(context):
    """Validation perplexity on the Penn Treebank, against a tuned PyTorch LSTM."""
    yield from compare_with_pytorch(context, "ptb", ["words"], ["--pretokenized"])


def time_training_steps(corpus_path, run_directory, optimizer):
    """Return textgen's tokens per second. Like the peer's, it excludes compiling and validation."""
    from textgen.training.events import StepEvent

    timed_events = []
    textgen.train(
        corpus_path,
        level="char",
        forward_only=True,
        units=256,
        batch_size=STEP_BATCH_SIZE,
        epochs=1,
        optimizer=optimizer,
        out=run_directory,
        overwrite=True,
        on_event=lambda event: timed_events.append((event, time.perf_counter())),
    )
    step_seconds = [
        end_time - start_time
        for (previous_event, start_time), (event, end_time) in pairwise(timed_events)
        if isinstance(previous_event, StepEvent) and isinstance(event, StepEvent)
    ]
    return STEP_BATCH_SIZE * STEP_SEQUENCE_LENGTH / mean(step_seconds)


def measure_step(context):
    """Training tokens per second: a forward LSTM of 256 units, batches of 32 × 64, 65 symbols."""
    text = context.read_corpus("shakespeare.train.txt")[:STEP_CORPUS_CHARACTERS]
    corpus_path = context.write_text("step.txt", text)
    peer_model_path = context.work_directory / "peer.pt"
    rates_by_name = defaultdict(list)
    for _ in range(1 if context.quick else 3):
        peer = run_peer("torch_lstm", "train", "small", corpus_path, peer_model_path, 0.25)
        rates_by_name["PyTorch"].append(peer.json["tokens/s"])
        for optimizer in ("adam", "muon"):
            rate = time_training_steps(corpus_path, context.work_directory / "step", optimizer)
            rates_by_name[f"textgen, {optimizer}"].append(rate)
    rates_by_name["stock Keras"].append(run_peer("textbook", "step").json["tokens/s"])
    for name, rates in rates_by_name.items():
        metrics = {
            "tokens/s": round(median(rates)),
            "ratio_to_PyTorch": median(rates) / median(rates_by_name["PyTorch"]),
            "repeats": [round(rate) for rate in rates],
        }
        yield name, metrics


def list_corpus_cases(context):
    """Return the cases of the `sizes` row. Each text includes its test part."""
    lyrics = context.read_corpus("irish-lyrics.txt")[-6000:]
    plays = context.read_corpus("shakespeare.train.txt")[:110_000]
    cases = [
        CorpusCase("5 KB lyrics", lyrics, "word"),
        CorpusCase("5 KB lyrics", lyrics, "char"),
        CorpusCase("100 KB plays", plays, "word"),
        CorpusCase("100 KB plays", plays, "char"),
    ]
    if context.quick:
        return cases
    reviews = read_review_text(context, 10_100_000)
    return [
        *cases,
        CorpusCase("70 KB Tang poems", context.read_corpus("tang-poems.txt"), "char"),
        CorpusCase("1 MB reviews", reviews[:1_100_000], "word"),
        CorpusCase("1 MB reviews", reviews[:1_100_000], "char"),
        CorpusCase("10 MB reviews, 45 s", reviews, "word", ["--time", 45]),
        CorpusCase("10 MB reviews, 45 s", reviews, "char", ["--time", 45]),
    ]


def measure_sizes(context):
    """Test loss at each corpus size and token level, against Kneser-Ney on the same data."""
    for name, text, level, flags in list_corpus_cases(context):
        test_length = min(len(text) // 10, MAX_TEST_CHARACTERS)
        split_offset = text.rindex("\n", 0, len(text) - test_length) + 1
        train_path = context.write_text("train.txt", text[:split_offset])
        test_path = context.write_text("test.txt", text[split_offset:].rstrip("\n") + "\n")
        run_directory, training = context.train("size", train_path, "--level", level, *flags)
        losses = {
            "loss": evaluate_generator(run_directory, test_path)["loss"],
            "Kneser-Ney": compute_kneser_ney_loss(run_directory, train_path, test_path),
        }
        yield f"{name}, {level}", training.cost | losses
