"""`TEXT_PATH [lines|sentences PASSAGE_COUNT SEED]`: generate passages with markovify."""

import json
import random
import sys
from pathlib import Path

import markovify

SENTENCES_PER_PASSAGE = 13  # about 100 words of verse


def main(text_path, unit="lines", passage_count=1, seed=0):
    random.seed(int(seed))
    model_class = markovify.NewlineText if unit == "lines" else markovify.Text
    separator = "\n" if unit == "lines" else " "
    model = model_class(Path(text_path).read_text("utf-8"))
    passages = []
    for _ in range(int(passage_count)):
        sentences = [model.make_sentence(tries=100) for _ in range(SENTENCES_PER_PASSAGE)]
        passages.append(separator.join(filter(None, sentences)))
    print(json.dumps(passages))


if __name__ == "__main__":
    main(*sys.argv[1:])
