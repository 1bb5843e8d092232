import pytest

from tests.support.files import build_csv
from tests.support.loading import REVIEW_TEXTS, load_examples
from textgen.errors import TextgenError

TAG_LISTS = [
    ["food"],
    ["food", "price"],
    ["price", "noise"],
    ["noise"],
    ["noise", "food"],
    ["price"],
]


@pytest.fixture(params=[str, ", ".join, "|".join, " ".join, "/".join, "_".join])
def multilabel_csv(request):
    cells = map(request.param, TAG_LISTS * 3)
    return build_csv(zip(REVIEW_TEXTS, cells, strict=False))


def test_label_variants_are_merged():
    rows = [("a", "Pos"), ("b", "pos "), ("c", "POS"), ("d", "Pos"), ("e", "1"), ("f", "1.0")]
    examples = load_examples("a.csv", build_csv(rows))
    assert examples.labels == ["Pos"] * 4 + ["1"] * 2


def test_multilabel_cells_are_rejected(multilabel_csv):
    with pytest.raises(TextgenError, match="several labels"):
        load_examples("a.csv", multilabel_csv)


def test_multilabel_cells_are_classes_if_column_is_named(multilabel_csv):
    examples = load_examples("a.csv", multilabel_csv, label_column="label")
    assert len(set(examples.labels)) == len(TAG_LISTS)


@pytest.mark.parametrize(
    "labels",
    [
        ["Sci/Tech", "World", "Sports", "Business"],
        ["very good", "good", "bad", "very bad"],
        ["comp.sys.mac", "comp.sys.ibm", "rec.sport.hockey", "rec.autos"],
        ["card_lost", "card_late", "top_up_failed", "top_up_late"],
    ],
)
def test_compound_label_is_single_label(labels):
    content = build_csv(zip(REVIEW_TEXTS, labels * 4, strict=True))
    assert load_examples("a.csv", content).labels == labels * 4
