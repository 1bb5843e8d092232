"""`--arch encoder`: its accuracy, and its speed against sentence-transformers."""

import json
from random import Random

from benchmarks.classifiers import DATASETS, evaluate_architecture
from benchmarks.datasets import read_rows
from benchmarks.harness import run_peer, time_call
from textgen.classify.options import DEFAULT_ENCODER
from textgen.pretrained.encoder import SentenceEncoder

TIMED_TEXT_COUNTS = {"sarcasm": 1000, "agnews": 500, "imdb": 50}


def sample_rows(path, row_count):
    return Random(0).sample(read_rows(path), row_count)


def measure_encoder(context):
    """--arch encoder, and a baseline on a tenth of yelp. IMDB would take 25 minutes."""
    SentenceEncoder.from_pretrained(DEFAULT_ENCODER)  # so that the download is not timed
    for dataset in DATASETS[:1] if context.quick else DATASETS[:4]:
        yield dataset, evaluate_architecture(context, dataset, "encoder")
    for arch in ("encoder", "nb"):
        metrics = evaluate_architecture(context, "yelp", arch, "--fraction", 0.1)
        yield f"10% of yelp, {arch}", metrics


def measure_encoder_speed(context):
    """Texts encoded per second, against sentence-transformers with the same model."""
    encoder = SentenceEncoder.from_pretrained(DEFAULT_ENCODER)
    texts_by_dataset = {}
    for dataset, text_count in TIMED_TEXT_COUNTS.items():
        row_count = text_count // 10 if context.quick else text_count
        rows = sample_rows(context.find_table(f"{dataset}.train"), row_count)
        texts_by_dataset[dataset] = [text for text, _ in rows]
    texts_path = context.write_text("texts.json", json.dumps(texts_by_dataset))
    peer = run_peer("sentence_encoder", DEFAULT_ENCODER, encoder.config.prompt, texts_path)

    for dataset, texts in texts_by_dataset.items():
        encoder.encode(texts[:8])  # warm-up
        seconds, _ = time_call(encoder.encode, texts)
        rate = len(texts) / seconds
        metrics = {"texts/s": rate}
        for dtype, peer_rates in peer.json.items():
            metrics[f"peer_{dtype}"] = peer_rates[dataset]
            metrics[f"speedup_{dtype}"] = rate / peer_rates[dataset]
        yield dataset, metrics
