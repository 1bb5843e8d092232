import pytest

from tests.support.loading import load_text


@pytest.mark.parametrize("name", ["a.md", "a.txt"])
@pytest.mark.parametrize(
    "front_matter",
    ["---\nTitle: Oars\ntags:\n  - sea\n---\n\n", "+++\nweight = 3\n[extra]\nx = 1\n+++\n"],
)
def test_front_matter_is_dropped(name, front_matter):
    assert load_text(name, f"{front_matter}Row on.\n---\n") == "Row on.\n---\n"


@pytest.mark.parametrize(
    ("name", "block"),
    [("a.md", "Row on, row on"), ("a.md", "Ann: Row.\nBo: No."), ("a.yaml", "title: Oars")],
)
def test_other_text_between_rules_is_unchanged(name, block):
    text = f"---\n{block}\n---\nMore\n"
    assert load_text(name, text) == text
