import pytest

from textgen.generation.verse.metre import LINE_END, MetreModel, count_stress_ngrams

LINES = {"iambic": "01010101", "trochaic": "1010101", "anapaestic": "01001001"}


def find_best_metre(model):
    return max(LINES, key=lambda metre: model.score_stresses("", LINES[metre] + LINE_END))


@pytest.mark.parametrize("metre", LINES)
def test_model_without_counts_prefers_named_metre(metre):
    assert find_best_metre(MetreModel(metre, {})) == metre


def test_counts_override_named_metre():
    counts = count_stress_ngrams([LINES["anapaestic"]] * 50)
    assert find_best_metre(MetreModel("iambic", counts)) == "anapaestic"


def test_counts_determine_number_of_stresses():
    model = MetreModel("iambic", count_stress_ngrams(["010101"] * 50))
    assert model.score_stresses("010101", LINE_END) > model.score_stresses("0101", LINE_END)
