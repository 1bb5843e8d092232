from tests.support.files import build_csv
from tests.support.loading import load_text


def test_only_valid_html_is_removed_from_cell():
    non_html = "I <3 x <unk> a <b and c> d, R&D; ?a=1&copy=2"
    content = build_csv([[f"{non_html} &amp;amp; <b>it&#39;s</b> &lt;i&gt;"]], ["text"])
    assert load_text("a.csv", content) == f"{non_html} & it's <i>\n"
