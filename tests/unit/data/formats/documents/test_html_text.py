import pytest

from tests.support.loading import load_text

PAGE = "<!doctype html><title>Tab</title><style>a{}</style><p>Salt &amp; tar<script>x<y</script>"


@pytest.mark.parametrize(
    ("html", "expected_text"),
    [
        ("<h1>A</h1><p>b\n <i>c</i>d<p>e<br>f<br><br>g", "A\n\nb cd\n\ne\nf\n\ng"),
        ("<div><div>a</div><div>b</div></div><div><div>c</div></div>", "a\nb\n\nc"),
        ('<div class="stanza"><p>a</p><p>b</p></div><div class="stanza"><p>c', "a\nb\n\nc"),
        ("<div>a</div><div><br></div><div>b</div>", "a\n\nb"),
        ("<table><tr><td>a<td>b<tr><td>c<td>d</table>", "a\tb\nc\td"),
        ("<dl><dt>ANN<dd>Row!</dl><ul><li>a<li>b</ul>", "ANN\nRow!\n\na\nb"),
        ("<p>a</p><pre>\nb\n  c\n\nd</pre>", "a\n\nb\n  c\n\nd"),
        ('tide<a role="doc-noteref">3</a> eb<span epub:type="pagebreak">9</span>bs', "tide ebbs"),
        ('<h2 class="pagebreak">Ebb<span class="pagenum">9</span></h2>', "Ebb"),
        ("<ruby>海<rp>(<rt>うみ<rp>)</ruby>へ", "海へ"),
        ("sea&shy;wall &lt;p&gt;", "seawall <p>"),
        ("<iframe/><script/><p>a</p>", "a"),
        ("<nav><a>Home</a></nav><p hidden>x<p>a<div style='display: none'>y</div>", "a"),
        ("<ul><li hidden>x<li>a</ul><body hidden>b", "a\n\nb"),
    ],
)
def test_html_is_converted_to_rendered_text(html, expected_text):
    assert load_text("a.html", html) == expected_text + "\n"


@pytest.mark.parametrize("name", ["a.html", "a.HTM", "a.txt"])
def test_page_is_detected_by_suffix_or_doctype(name):
    assert load_text(name, PAGE) == "Salt & tar\n"


@pytest.mark.parametrize(("name", "raw"), [("a.php", False), ("a.html", True)])
def test_source_code_and_raw_page_keep_markup(name, raw):
    assert load_text(name, PAGE, raw=raw) == PAGE
