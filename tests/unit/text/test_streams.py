import io

from textgen.text.streams import iter_line_blocks


def test_block_may_end_inside_multibyte_character():
    text = "小猫在窗边睡觉。🚀\n" * 80_000
    stream = io.BufferedReader(io.BytesIO(text.encode()))
    blocks = iter_line_blocks(stream, "a pipe", encoding=None)
    assert "".join(line for block in blocks for line in block) == text
