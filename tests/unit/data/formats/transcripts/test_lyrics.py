import pytest

from tests.support.loading import load_text


@pytest.mark.parametrize("name", ["a.lrc", "a.txt"])
def test_times_and_id_tags_are_dropped(name):
    text = (
        "[ti:Oars]\n[00:01.00][01:01.00]Row on\n[00:02.00]\n[Chorus: all]\n"
        "[00:03.00]Bo: <00:03.50> to <00:04.00> shore\n"
    )
    assert load_text(name, text) == "Row on\n\n[Chorus: all]\nBo: to shore\n"
