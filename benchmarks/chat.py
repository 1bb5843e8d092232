"""Whether a reply depends on the message that it answers."""

import csv
import random
from collections.abc import Callable
from itertools import batched, chain, pairwise
from statistics import fmean
from typing import NamedTuple

import textgen

_MAX_TURN_WORDS = 40  # of a tested exchange; a monologue is not a reply
_SCENE_SPEECHES = 20


class _Case(NamedTuple):
    file_name: str
    write_file: Callable
    speech_count: int | None  # from the start of the text
    held_out_stride: int  # one scene in this many is held out
    reply_count: int
    arguments: tuple[str, ...] = ()


def split_speeches(context, speech_count, held_out_stride):
    """Return `(speaker, text)` pairs to train on, and held-out scenes, which are lists of them.

    The validation file is not used, because it is of other plays and so of other speakers.
    """
    blocks = context.read_corpus("shakespeare.train.txt").split("\n\n")
    parts = (block.strip().partition(":\n") for block in blocks)
    speeches = [(speaker, text) for speaker, _, text in parts if text and "\n" not in speaker]
    scenes = list(batched(speeches[:speech_count], _SCENE_SPEECHES, strict=False))
    held_out_scenes = scenes[1::held_out_stride]
    del scenes[1::held_out_stride]
    return list(chain.from_iterable(scenes)), held_out_scenes


def write_chat_log(path, speeches):
    """Write `speeches` as a table of one-line messages, and return `path`."""
    with open(path, "w", encoding="utf-8", newline="") as file:
        rows = [(speaker, " ".join(text.split())) for speaker, text in speeches]
        csv.writer(file).writerows([("speaker", "message"), *rows])
    return path


def compare_contexts(model, held_out_scenes, max_count):
    """Score held-out replies after their own message, and after a random one.

    The random message keeps the true one's speaker, so that only its text differs.
    """
    speakers = set(model.speakers)
    exchanges = [
        (message, reply)
        for scene in held_out_scenes
        for message, reply in pairwise(scene)
        if {message[0], reply[0]} <= speakers
        and message[0] != reply[0]
        and max(len(message[1].split()), len(reply[1].split())) <= _MAX_TURN_WORDS
    ]
    rng = random.Random(0)
    exchanges = rng.sample(exchanges, min(max_count, len(exchanges)))
    random_messages = [message for (_, message), _ in [*exchanges[1:], exchanges[0]]]
    gains = []
    # In order of speaker, since a model on a base caches the prompt prefixes of only a few.
    trials = sorted(zip(exchanges, random_messages, strict=True), key=lambda trial: trial[0][1])
    for ((asker, message), (speaker, reply)), random_message in trials:
        own_score, random_score = (
            model.score_reply([{"role": asker, "content": content}], reply, speaker)
            for content in (message, random_message)
        )
        gains.append(own_score - random_score)
    return {
        "replies": len(gains),
        "own_message_wins": fmean(gain > 0 for gain in gains),
        "nats_gained": fmean(gains),
    }


def write_play(path, speeches):
    """Write `speeches` as a play, and return `path`."""
    path.write_text("".join(f"{speaker}:\n{text}\n\n" for speaker, text in speeches), "utf-8")
    return path


_CASES = {
    "chat log, from scratch": _Case("chat_scratch.csv", write_chat_log, None, 10, 300),
    "chat log, on a base": _Case("chat_base.csv", write_chat_log, 600, 3, 100, ("--base", "small")),
    "play, from scratch": _Case("play_scratch.txt", write_play, 2000, 4, 300),
    "play, on a base": _Case("play_base.txt", write_play, 600, 3, 100, ("--base", "small")),
}


def measure_case(context, case):
    """Train the model of `case`, and return its metrics."""
    training, held_out_scenes = split_speeches(context, case.speech_count, case.held_out_stride)
    path = case.write_file(context.work_directory / case.file_name, training)
    time_limit = ("--time", 20) if context.quick else ()
    model = textgen.load(context.train_cached(path.stem, path, *case.arguments, *time_limit))
    return compare_contexts(model, held_out_scenes, 20 if context.quick else case.reply_count)


def measure_replies(context):
    """Held-out replies from Shakespeare: are they likelier after their own message?"""
    for name, case in _CASES.items():
        yield name, measure_case(context, case)
