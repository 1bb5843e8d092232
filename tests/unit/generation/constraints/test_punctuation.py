import pytest

from tests.support.fake_predictor import LEVELS, build_token_table, feed_text
from textgen.generation.constraints.base import ConstraintStatus
from textgen.generation.constraints.punctuation import BalancedQuotesConstraint, SentenceConstraint


def classify_quotes(text, level, prompt="", uses_single_quotes=False):
    table = build_token_table(prompt + text, level)
    constraint = BalancedQuotesConstraint(table, uses_single_quotes)
    result = feed_text(constraint, table, text, prompt)
    if result.status == ConstraintStatus.REJECTED:
        return "rejected"
    return "balanced" if constraint.can_finish(result.state) else "open"


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('he said "go (now)" to me', "balanced"),
        ("don't say ’tis", "balanced"),
        ('he said "go', "open"),
        ("he said) go", "rejected"),
        ('he (said "go) now', "rejected"),
        ('he said" go', "rejected"),
    ],
)
def test_quotes_close_in_nesting_order(level, text, expected):
    assert classify_quotes(text, level) == expected


@pytest.mark.parametrize(("prompt", "expected"), [('"a\nb', "open"), ('"a\n\nb', "balanced")])
def test_only_last_paragraph_of_prompt_counts(prompt, expected):
    assert classify_quotes(" c", "word", prompt) == expected


@pytest.mark.parametrize(("uses_single_quotes", "expected"), [(True, "open"), (False, "balanced")])
def test_single_quote_opens_only_if_text_uses_them(uses_single_quotes, expected):
    assert classify_quotes("he said 'go", "char", uses_single_quotes=uses_single_quotes) == expected


@pytest.mark.parametrize(
    ("text", "expected_text", "expected_status"),
    [
        ("Mr. Lee ran. He", "Mr. Lee ran.", ConstraintStatus.FINISHED),
        ('"Go. Run!" He', '"Go. Run!"', ConstraintStatus.FINISHED),
        ("He ran\nfar.", "He ran\n", ConstraintStatus.REJECTED),
    ],
)
def test_sentence_ends_outside_quotes(text, expected_text, expected_status):
    table = build_token_table(text, "char")
    constraint = SentenceConstraint(table, BalancedQuotesConstraint(table, False))
    result = feed_text(constraint, table, text)
    assert result.consumed_text == expected_text
    assert result.status == expected_status
