from textgen.text.vocabulary import REDACTION_MARK, UNKNOWN_ID, Vocabulary


def test_tokens_are_sorted_by_frequency_after_reserved_tokens():
    vocabulary, _ = Vocabulary.fit_encode([list("abbcc")], reserved_tokens=["\n"])
    assert vocabulary.tokens == ["", "\n", "b", "c", "a"]


def test_tokens_beyond_max_size_are_encoded_as_unknown():
    _, (token_ids,) = Vocabulary.fit_encode([list("abb")], max_size=1)
    assert token_ids.tolist() == [UNKNOWN_ID, 1, 1]


def test_redacted_tokens_can_be_excluded():
    vocabulary, _ = Vocabulary.fit_encode([["a", f" {REDACTION_MARK}."]], exclude_redacted=True)
    assert vocabulary.tokens == ["", "a"]
