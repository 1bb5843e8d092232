"""A generator trained with `--base small`, against a LoRA fine-tune of the same model."""

from functools import partial

import textgen
from benchmarks.datasets import read_review_paragraphs
from benchmarks.harness import (
    BYTES_PER_MB,
    VERSE_PATH,
    evaluate_generator,
    run_peer,
    time_call,
    time_median_call,
)
from benchmarks.text_quality import (
    FIRST_SEED,
    PASSAGE_LINE_COUNT,
    PASSAGE_SENTENCE_COUNT,
    PASSAGES_PER_SYSTEM,
    generate_passages,
    write_evaluation_sheet,
)
from textgen.pretrained.loading import load_pretrained_lm

TIMED_TOKEN_COUNT = 100
PEER_PROSE_TOKEN_COUNT = 130


def get_file_megabytes(model):
    return model.path.stat().st_size / BYTES_PER_MB


def compare_with_lora(context, name, text, is_prose):
    """Train both systems on the first 90% of `text`, and evaluate them on the rest."""
    load_pretrained_lm("small")  # so that the download is not timed
    split_offset = text.index("\n\n", len(text) * 9 // 10) + 2
    train_path = context.write_text(f"{name}.train.txt", text[:split_offset])
    test_path = context.write_text(f"{name}.test.txt", text[split_offset:])

    peer_flags = ["--samples", PASSAGES_PER_SYSTEM, "--seed", FIRST_SEED]
    if is_prose:
        peer_flags += ["--tokens", PEER_PROSE_TOKEN_COUNT]
    lora = run_peer("lora", train_path, test_path, *peer_flags)
    lora_metrics = {key: lora.json[key] for key in ("seconds", "bits_per_character", "tokens/s")}
    yield "LoRA", lora_metrics | {"MB": round(lora.peak_megabytes)}

    run_directory, training = context.train(name, train_path, "--base", "small")
    model = textgen.load(run_directory)
    generate = partial(model.generate, plain=True, length=TIMED_TOKEN_COUNT)
    metrics = {
        **training.cost,
        "tokens/s": TIMED_TOKEN_COUNT / time_median_call(generate, repeat_count=3),
        "bits_per_character": evaluate_generator(run_directory, test_path)["bits_per_char"],
        "file_MB": get_file_megabytes(model),
    }
    yield "textgen", metrics
    yield "textgen / LoRA", {key: metrics[key] / value for key, value in lora_metrics.items()}

    if model.form.kind == "prose":
        length_options = {"sentences": PASSAGE_SENTENCE_COUNT}
    else:
        length_options = {"num_lines": PASSAGE_LINE_COUNT}
    total_seconds, passages = time_call(generate_passages, model, **length_options)
    half_passage_seconds = total_seconds / len(passages) / 2
    search_metrics = {
        "seconds": half_passage_seconds,
        "LoRA_tokens_in_that_time": half_passage_seconds * lora_metrics["tokens/s"],
    }
    yield "four lines, or two sentences", search_metrics

    texts_by_system = {"textgen": passages, "LoRA": lora.json["samples"]}
    yield "blind evaluation", write_evaluation_sheet(name, train_path, texts_by_system, is_prose)


def measure_base_verse(context):
    """The bundled verse."""
    text = VERSE_PATH.read_text("utf-8")
    yield from compare_with_lora(context, "base-verse", text, is_prose=False)


def measure_base_prose(context):
    """Film reviews of the same size as the bundled verse."""
    text = read_review_paragraphs(context, 70_000)
    yield from compare_with_lora(context, "base-prose", text, is_prose=True)
