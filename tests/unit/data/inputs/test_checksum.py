from tests.support.files import write_file
from textgen.data.in_memory import resolve_sources
from textgen.data.inputs.checksum import compute_source_checksum


def test_checksum_covers_contents_and_relative_paths():
    for path, content in {"a/x/1": "p", "b/x/1": "p", "c/y/1": "p", "d/x/1": "q"}.items():
        write_file(path, content)
    write_file("b/.hidden", "skipped")
    original, *others = [compute_source_checksum([name]) for name in "abcd"]
    assert [checksum == original for checksum in others] == [True, False, False]


def test_in_memory_source_has_no_checksum():
    assert compute_source_checksum(resolve_sources(None, texts=["a"])) is None
