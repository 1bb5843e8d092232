"""Word splitting that is independent of the product's tokenizers."""

import re


def split_words(text):
    return re.findall(r"\w+(?:['’]\w+)*", text.lower())


def list_word_ngrams(text, order):
    words = split_words(text)
    return [tuple(words[start : start + order]) for start in range(len(words) - order + 1)]
