"""`MODEL PREFIX TEXTS_PATH`: time sentence-transformers.

TEXTS_PATH is a JSON object of lists of texts. The output gives the texts per second for each list,
in float32 and, if the CPU supports it, in bfloat16.
"""

import json
import sys
import time
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer

LONG_TEXT_CHARACTERS = 400


def time_encoding(model, prefix, texts):
    """Return the texts per second at which `model` encodes `texts`, each after `prefix`."""
    mean_length = sum(map(len, texts)) / len(texts)
    batch_size = 64 if mean_length < LONG_TEXT_CHARACTERS else 4  # small batches need less padding
    model.encode(texts[:batch_size], prompt=prefix, batch_size=batch_size)  # warm-up
    start_time = time.perf_counter()
    model.encode(texts, prompt=prefix, batch_size=batch_size)
    return len(texts) / (time.perf_counter() - start_time)


def main(model_name, prefix, texts_path):
    model = SentenceTransformer(model_name, device="cpu")
    texts_by_dataset = json.loads(Path(texts_path).read_text())
    dtypes = ["float32", "bfloat16"] if torch.cpu._is_avx512_bf16_supported() else ["float32"]
    rates_by_dtype = {}
    for dtype in dtypes:
        model.to(getattr(torch, dtype))
        rates_by_dtype[dtype] = {
            dataset: time_encoding(model, prefix, texts)
            for dataset, texts in texts_by_dataset.items()
        }
    print(json.dumps(rates_by_dtype))


if __name__ == "__main__":
    main(*sys.argv[1:])
