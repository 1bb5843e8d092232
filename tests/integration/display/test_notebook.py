"""The tour notebook, executed in a real kernel."""

import os

import nbformat
import pytest
from nbclient import NotebookClient

from tests.support.files import CORPORA_DIRECTORY, PROJECT_ROOT, VERSE_TEXT, write_file


@pytest.fixture(scope="module")
def executed_code_cells(tmp_path_factory):
    root = tmp_path_factory.mktemp("notebook")
    write_file(root / "corpora/irish.txt", VERSE_TEXT[:3000])  # an excerpt trains faster
    write_file(root / "corpora/reviews.csv", (CORPORA_DIRECTORY / "reviews.csv").read_bytes())
    working_directory = root / "notebooks"
    working_directory.mkdir()
    notebook = nbformat.read(PROJECT_ROOT / "notebooks" / "tour.ipynb", as_version=4)
    resources = {"metadata": {"path": str(working_directory)}}
    client = NotebookClient(notebook, timeout=300, resources=resources)
    client.execute(env=os.environ | {"PYTHONPATH": str(PROJECT_ROOT), "IPYTHONDIR": str(root)})
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_all_plots_are_displayed(executed_code_cells):
    outputs = [output for cell in executed_code_cells for output in cell.outputs]
    displayed_data = [output.data for output in outputs if output.output_type == "display_data"]
    assert sum("image/png" in data for data in displayed_data) == 3


@pytest.mark.parametrize("source_fragment", ["arch=", "generator ="])
def test_training_cell_displays_progress(executed_code_cells, source_fragment):
    [cell] = [cell for cell in executed_code_cells if source_fragment in cell.source]
    assert "training loss" in str(cell.outputs)


def read_printed_lines(cells, source_fragment):
    [cell] = [cell for cell in cells if source_fragment in cell.source]
    return "".join(output.text for output in cell.outputs if output.name == "stdout").splitlines()


def test_default_generator_continues_the_prompt(executed_code_cells):
    assert read_printed_lines(executed_code_cells, "generator.generate")[0].startswith("I went to")


def test_three_temperatures_give_three_samples(executed_code_cells):
    lines = read_printed_lines(executed_code_cells, "for temperature in")
    samples = {line.partition(": ")[2] for line in lines if ": I went to" in line}
    assert len(samples) == 3
