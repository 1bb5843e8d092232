"""`TEXTS_PATH`: label texts with the default sentiment pipeline of transformers.

TEXTS_PATH is a JSON object of lists of texts. For each list, the output gives whether each text is
positive, and the texts per second.
"""

import json
import sys
import time
from pathlib import Path

from transformers import pipeline

# The default of pipeline("sentiment-analysis"), which warns if it is not named.
MODEL_NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
LONG_TEXT_CHARACTERS = 400


def label_texts(classifier, texts):
    """Label `texts` in batches of similar length, which is the pipeline's fastest use."""
    mean_length = sum(map(len, texts)) / len(texts)
    batch_size = 32 if mean_length < LONG_TEXT_CHARACTERS else 1
    classifier(texts[:2], truncation=True)  # warm-up
    start_time = time.perf_counter()
    sorted_texts = sorted(texts, key=len)
    results = classifier(sorted_texts, batch_size=batch_size, truncation=True)
    rate = len(texts) / (time.perf_counter() - start_time)
    result_by_text = dict(zip(sorted_texts, results, strict=True))
    is_positive = [result_by_text[text]["label"] == "POSITIVE" for text in texts]
    return {"is_positive": is_positive, "texts/s": rate}


def main(texts_path):
    classifier = pipeline("sentiment-analysis", MODEL_NAME, device="cpu")
    texts_by_dataset = json.loads(Path(texts_path).read_text())
    results = {name: label_texts(classifier, texts) for name, texts in texts_by_dataset.items()}
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
