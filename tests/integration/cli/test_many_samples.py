"""`generate -n`, with worker processes."""

import json

from tests.support.processes import run_cli_process


def test_workers_generate_the_same_samples_as_one_process(word_model):
    arguments = ["-n", 12, "--num-lines", 1, "--random-seed", 3, "--json"]
    process = run_cli_process("generate", "The", *arguments, "--model", word_model.path)
    texts = [json.loads(line)["text"] for line in process.stdout.splitlines()]
    samples = word_model.samples("The", 12, num_lines=1, random_seed=3)
    assert texts == [sample.text for sample in samples]
    assert len({tuple(texts[start : start + 2]) for start in (0, 5, 10)}) == 3
    assert texts[0] == word_model.generate("The", num_lines=1, random_seed=3)
    assert (process.returncode, process.stderr) == (0, b"")
