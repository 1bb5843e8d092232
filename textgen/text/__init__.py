"""Text preprocessing: decoding, standardising, tokenizing and vectorising.

vectoriser = textgen.text.Vectoriser(lines, max_words=1000, oov_token="<OOV>")
padded = textgen.text.pad(vectoriser.sequences(lines), 20)
"""

from textgen.text.files import read_text
from textgen.text.sequences import build_ngrams as ngrams
from textgen.text.sequences import build_prefix_sequences as prefix_sequences
from textgen.text.sequences import encode_one_hot as one_hot
from textgen.text.sequences import hash_tokens as hashed
from textgen.text.sequences import pad_sequences as pad
from textgen.text.standardiser import Standardiser
from textgen.text.vectoriser import Vectoriser

__all__ = [
    "Standardiser",
    "Vectoriser",
    "hashed",
    "ngrams",
    "one_hot",
    "pad",
    "prefix_sequences",
    "read_text",
]
