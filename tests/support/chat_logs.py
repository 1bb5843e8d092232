"""A small conversation in which each reply depends on the message before it."""

import random

FIXED_ANSWERS = {
    "When does the ferry leave?": "It leaves from the north pier at a quarter past seven, or so",
    "Who has the spare key?": "Ask the baker",
}
ANIMAL_BY_COLOUR = {"red": "fox", "green": "frog", "white": "swan", "black": "crow"}
_MESSAGE_WORDS = ["today", "maybe", "again", "outside", "nearby", "there", "somewhere", "still"]
_REPLY_WORDS = ["sleepy", "hungry", "little", "noisy", "clever", "muddy", "shy", "old"]


def build_turns(exchange_count=300):
    """Return `(speaker, text)` pairs. Ann names a colour, and Bob names its animal."""
    rng = random.Random(0)
    turns = []
    for index in range(exchange_count):
        colour, animal = rng.choice(list(ANIMAL_BY_COLOUR.items()))
        message = " ".join([*rng.sample(_MESSAGE_WORDS, 3), "something", colour])
        reply = " ".join([animal, "then", *rng.sample(_REPLY_WORDS, 3)])
        if index % 25 == 0:
            message, reply = list(FIXED_ANSWERS.items())[index % 2]
        turns += [("Ann", message), ("Bob", reply)]
    return turns


def format_chat_log(turns):
    """Return `turns` as WhatsApp exports them."""
    return "".join(f"1/2/24, 9:15 - {speaker}: {text}\n" for speaker, text in turns)


def format_play(turns):
    return "".join(f"{speaker.upper()}:\n{text}\n\n" for speaker, text in turns)
