"""The package's layers, and the rules that keep them apart."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter

import grimp
import pytest

from tests.support.files import PROJECT_ROOT

PACKAGE_DIRECTORY = PROJECT_ROOT / "textgen"
LIBRARY_PATHS = [
    path
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py"))
    if not path.is_relative_to(PACKAGE_DIRECTORY / "cli")
]
# From the highest to the lowest. The packages within a layer do not import each other.
LAYERS = [
    ["cli"],
    ["server"],
    ["models", "classify"],
    ["display"],
    ["generation", "training", "pretrained"],
    ["storage"],
    ["data"],
    ["text"],
]
MAX_MODULES_PER_PACKAGE = 14
FLAG_PATTERN = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


@pytest.fixture(scope="module")
def import_graph():
    """It includes the imports inside functions, and those for type checkers."""
    return grimp.build_graph("textgen", cache_dir=None)


def find_flags(source):
    """Return the command-line flags in the string literals of `source`, apart from docstrings."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    literals = [node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
    return [flag for literal in literals for flag in FLAG_PATTERN.findall(str(literal.value))]


def test_imports_have_no_cycles(import_graph):
    imports_by_module = {
        module: import_graph.find_modules_directly_imported_by(module)
        for module in import_graph.modules
    }
    sorted_modules = list(TopologicalSorter(imports_by_module).static_order())  # or CycleError
    assert len(sorted_modules) > 100


def test_imports_point_to_lower_layers(import_graph):
    layers = [grimp.Layer(*names) for names in LAYERS]
    layered_packages = {f"textgen.{name}" for names in LAYERS for name in names}
    assert layered_packages <= import_graph.modules  # grimp ignores a layer that does not exist
    assert not import_graph.find_illegal_dependencies_for_layers(layers, containers={"textgen"})


def test_packages_have_a_bounded_number_of_modules():
    module_counts = Counter(path.parent for path in LIBRARY_PATHS)
    [(directory, module_count)] = module_counts.most_common(1)
    assert module_count <= MAX_MODULES_PER_PACKAGE, directory


def test_only_the_cli_spells_flags():
    flags_by_path = {path: find_flags(path.read_text("utf-8")) for path in LIBRARY_PATHS}
    assert {path: flags for path, flags in flags_by_path.items() if flags} == {}


def test_find_flags_reads_f_strings_and_skips_docstrings():
    source = '"""See --help."""\nraise ValueError(f"Lower --top-k from {k}. A dash--no flag.")'
    assert find_flags(source) == ["--top-k"]
