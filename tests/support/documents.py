"""Functions that build minimal archives and documents."""

import io
import zipfile
import zlib


def build_zip(content_by_name, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in content_by_name.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return buffer.getvalue()


def build_docx(body):
    document = f'<w:document xmlns:w="urn:w"><w:body>{body}</w:body></w:document>'
    return build_zip({"word/document.xml": document})


def build_odt(body):
    content = f'<office:text xmlns:office="urn:o" xmlns:text="urn:t">{body}</office:text>'
    return build_zip({"content.xml": content})


def build_epub(pages, spine=None, extra_members=None):
    """Return a book of `pages`, whose ids are p0, p1 and so on. `spine` is the spine's XML."""
    indices = range(len(pages))
    manifest = "".join(f'<item id="p{index}" href="p%20{index}.xhtml"/>' for index in indices)
    spine = spine or "".join(f'<itemref idref="p{index}"/>' for index in indices)
    members = {
        "META-INF/container.xml": '<c><rootfile full-path="a/b.opf"/></c>',
        "a/b.opf": f'<package xmlns="urn:x">{manifest}{spine}</package>',
    }
    for index in reversed(indices):  # the archive's order must not matter
        members[f"a/p {index}.xhtml"] = f"<html><head><title/></head><body>{pages[index]}"
    return build_zip(members | (extra_members or {}))


def format_pdf_page(lines):
    """Return a content stream that shows `lines`. An empty line is a gap."""
    operations = "".join(f"({line}) Tj T* " if line else "T* " for line in lines)
    return f"BT /F 12 Tf 14 TL 72 720 Td {operations}ET"


def build_pdf(content_streams, repeat_count=1):
    """Return a PDF in which each of `content_streams` is shared by `repeat_count` pages."""
    resources = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b""]
    page_references = []
    for content_stream in content_streams:
        data = zlib.compress(content_stream.encode())
        objects.append(
            b"<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream" % (len(data), data)
        )
        page = f"<</Type/Page/Parent 2 0 R/Resources{resources}/Contents {len(objects)} 0 R>>"
        for _ in range(repeat_count):
            objects.append(page.encode())
            page_references.append(f"{len(objects)} 0 R")
    page_tree = f"<</Type/Pages/Count {len(page_references)}/Kids[{' '.join(page_references)}]>>"
    objects[1] = page_tree.encode()

    body = b"%PDF-1.4\n"
    index = b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, content in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    trailer = b"trailer<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n"
    return body + index + trailer % (len(objects) + 1, len(body))
