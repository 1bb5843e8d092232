"""Stock Keras: `train TEXT_PATH EPOCHS` runs the textbook recipe, and `step` times a plain LSTM."""

import json
import sys
import time
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

BATCH_SIZE = 32


def train(text_path, epochs):
    """Return the training accuracy of each epoch, and the median seconds per epoch."""
    lines = Path(text_path).read_text("utf-8").lower().split("\n")
    tokenizer = tf.keras.preprocessing.text.Tokenizer()
    tokenizer.fit_on_texts(lines)
    vocab_size = len(tokenizer.word_index) + 1
    sequences = tokenizer.texts_to_sequences(lines)
    prefixes = [ids[:end] for ids in sequences for end in range(2, len(ids) + 1)]
    padded_prefixes = keras.utils.pad_sequences(prefixes)
    inputs = padded_prefixes[:, :-1]
    labels = keras.utils.to_categorical(padded_prefixes[:, -1], vocab_size)

    model = keras.Sequential(
        [
            keras.layers.Embedding(vocab_size, 100),
            keras.layers.Bidirectional(keras.layers.LSTM(150)),
            keras.layers.Dense(vocab_size, activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.01), "categorical_crossentropy", metrics=["accuracy"])
    epoch_end_times = []
    timer = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: epoch_end_times.append(time.perf_counter())
    )
    history = model.fit(inputs, labels, BATCH_SIZE, int(epochs), verbose=0, callbacks=[timer])
    return {
        "accuracy": history.history["accuracy"],
        "epoch_seconds": float(np.median(np.diff(epoch_end_times))),
    }


def time_training_step():
    """Return the training tokens per second of a character-level LSTM, on random ids."""
    vocab_size = 65
    sequence_length = 64
    step_count = 100
    model = keras.Sequential(
        [
            keras.layers.Embedding(vocab_size, 64),
            keras.layers.LSTM(256, return_sequences=True),
            keras.layers.Dense(vocab_size),
        ]
    )
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    rng = np.random.default_rng(0)
    ids = rng.integers(vocab_size, size=(BATCH_SIZE * step_count, sequence_length + 1))
    inputs = ids[:, :-1]
    targets = ids[:, 1:]
    model.fit(inputs, targets, batch_size=BATCH_SIZE, verbose=0)  # compiles the step
    start_time = time.perf_counter()
    model.fit(inputs, targets, batch_size=BATCH_SIZE, verbose=0)
    return {"tokens/s": targets.size / (time.perf_counter() - start_time)}


COMMANDS = {"train": train, "step": time_training_step}

if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    print(json.dumps(COMMANDS[command](*arguments)))
