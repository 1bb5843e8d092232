import pytest

from tests.support.documents import build_docx, build_odt, build_zip
from tests.support.loading import load_file, load_text
from textgen.errors import TextgenError

EXPECTED_TEXT = "Slack\twater\n\nOne gull\ntwo  gulls\n\nThe end\n"
DOCUMENTS = {
    "a.docx": build_docx(
        "<w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr><w:t>Slack</w:t><w:tab/><w:t>wa</w:t>\n"
        "<w:del><w:delText>i</w:delText></w:del><w:ins><w:t>ter</w:t></w:ins></w:p>"
        "<w:p><w:t>One gull</w:t><w:br/><w:t>two  gulls</w:t><w:footnoteReference/></w:p>"
        "<w:p/><w:p/><w:p><w:instrText>PAGE</w:instrText><w:t>The end</w:t>"
        "<w:Fallback><w:t>The end</w:t></w:Fallback></w:p>"
    ),
    "a.odt": build_odt(
        "<text:deletion><text:p>i</text:p></text:deletion>"
        "<text:h>Slack<text:tab/>wa<text:span>ter</text:span></text:h>"
        '<text:p>One\n gull<text:line-break/>two<text:s text:c="2"/>gulls'
        "<text:note><text:p>Terns?</text:p></text:note></text:p><text:p>The end</text:p>"
    ),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_body_is_loaded_and_omissions_are_counted(name):
    documents = load_file(name, DOCUMENTS[name])
    assert documents.texts == [EXPECTED_TEXT]
    assert "Dropped 2 comments, notes or tracked deletions." in documents.messages


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"\xd0\xcf\x11\xe0" + bytes(99), "password-protected"),
        (DOCUMENTS["a.docx"][:-30], "corrupt or truncated"),
        (DOCUMENTS["a.odt"], "not a text document"),
        (build_docx("<w:p>"), "mismatched tag"),
        (build_docx("<w:p/>"), "has no text"),
        (build_zip({"word/document.xml": '<!DOCTYPE p [<!ENTITY a "b">]><p/>'}), "internal DTD"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_document_error_gives_cause(content, expected_message):
    with pytest.raises(TextgenError, match=expected_message):
        load_file("a.docx", content)


@pytest.mark.parametrize("name", ["a.rtf", "a.doc"])
def test_rtf_is_decoded_in_its_code_page(name):
    content = rb"{\rtf1\ansi\ansicpg1251{\fonttbl{\f0 Serif;}}\'e4" + b"\xe0" + rb"\par\u8364?5}"
    assert load_text(name, content) == "да\n€5\n"
