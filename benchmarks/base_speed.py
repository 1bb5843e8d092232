"""The tokens per second and the loss of `--base small`'s model, against llama.cpp."""

import time
from functools import partial
from statistics import median

import numpy as np

from benchmarks.harness import VERSE_PATH
from benchmarks.peers import llama_cpp
from textgen.pretrained.loading import load_pretrained_lm
from textgen.pretrained.tokenizer import load_tokenizer

PROMPT_LENGTH = 512  # as long as a prompt prefix
STEP_COUNT_BY_BATCH_SIZE = {1: 128, 48: 16}
WINDOW_LENGTH = 512


def measure_decoding_rate(model, prompt_cache, step_count, batch_size):
    """Return the tokens per second, with logits, of `batch_size` distinct rows."""
    cache = prompt_cache.reorder(np.zeros(batch_size, int))
    start_time = time.perf_counter()
    for step in range(step_count):
        hidden_states, cache = model.decode_step(cache, np.arange(batch_size) + step)
        model.compute_logits(hidden_states[:, -1])
    return step_count * batch_size / (time.perf_counter() - start_time)


def measure_loss(model, windows, tokens_per_call):
    """Return the mean loss of the tokens of `windows` that llama-perplexity scores."""
    losses = []
    for window in windows:
        context_length = len(window) // 2
        _, cache = model.prefill(window[:context_length])
        for start in range(context_length, len(window) - 1, tokens_per_call):
            targets = window[start + 1 :][:tokens_per_call]
            hidden_states, cache = model.prefill(window[start:][: len(targets)], cache)
            logits = model.compute_logits(hidden_states[:, -1])
            log_totals = np.logaddexp.reduce(logits, axis=1, dtype=np.float64)
            losses.extend(log_totals - logits[np.arange(len(targets)), targets])
    return float(np.mean(losses))


def read_windows(model, window_count):
    tokenizer = load_tokenizer(model.tokenizer_json, window_count * WINDOW_LENGTH, "base")
    (encoding,) = tokenizer.encode_batch([VERSE_PATH.read_text("utf-8")])
    return np.array(encoding.ids).reshape(window_count, WINDOW_LENGTH)


def measure_base_speed(context):
    """Decoding after a shared prompt, with no sampling."""
    repeat_count, window_count = (1, 1) if context.quick else (3, 4)
    model = load_pretrained_lm("small")
    gguf_path = context.work_directory / "small.gguf"
    llama_cpp.convert_to_gguf(model.revision, gguf_path)
    peer_loss, features = llama_cpp.measure_loss(gguf_path, VERSE_PATH, WINDOW_LENGTH, window_count)
    yield "set-up", model.kernel_plan._asdict() | {"llama.cpp_CPU_features": features}

    windows = read_windows(model, window_count)
    _, prompt_cache = model.prefill(windows[0, :PROMPT_LENGTH])
    for batch_size, step_count in STEP_COUNT_BY_BATCH_SIZE.items():
        loss = measure_loss(model, windows, batch_size)  # this also opens the sessions
        step_count = 2 if context.quick else step_count
        measure_peer = partial(
            llama_cpp.measure_decoding_rate, gguf_path, PROMPT_LENGTH, step_count, batch_size
        )
        rates = [
            (
                measure_decoding_rate(model, prompt_cache.merged, step_count, batch_size),
                measure_peer(flash_attention=True),
                measure_peer(flash_attention=False),
            )
            for _ in range(repeat_count)
        ]
        rate, *peer_rates = map(median, zip(*rates, strict=True))
        metrics = {
            "tokens/s": rate,
            "llama.cpp_tokens/s": max(peer_rates),
            "ratio": rate / max(peer_rates),
            "loss": loss,
            "llama.cpp_loss": peer_loss,
        }
        yield f"batch size {batch_size}", metrics
