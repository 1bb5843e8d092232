import pytest

from textgen.data.cleaning.fields import clean_fields
from textgen.data.report import LoadReport

PROSE_FIELDS = ["Calm &amp; <b>clear</b>"] * 5


@pytest.mark.parametrize(
    "code",
    [
        "const Tide = () => <p>Low &amp; slack</p>",
        "html = '<li>' + name + '</li>'",
        "Try this:\n```html\n<p>Hi</p>\n```",
        "Use <b> for bold.",
        "<ul>\n  <li>Oars</li>\n</ul>",
        "Wrap it in `<em>`.",
        "The <br> tag breaks a line.",
        "<div><button>Row</button></div>",
        "def show(name):\n    return f'<i>{name}</i>'",
    ],
)
def test_code_field_keeps_markup_among_prose(code):
    assert clean_fields([code, *PROSE_FIELDS], LoadReport()) == [code, *["Calm & clear"] * 5]


def test_column_of_code_keeps_all_markup():
    fields = ["row();", "if (low) {", "<p>Hi</p>"]
    assert clean_fields(fields, LoadReport()) == fields


def test_html_that_presents_code_is_formatting():
    field = "<p>Call</p><pre><code>if (a &lt; b) {</code></pre>"
    assert clean_fields([field], LoadReport()) == ["Call\nif (a < b) {"]
