import gc
import sys
from importlib import import_module

import pytest

from tests.support.files import write_file
from textgen.training import fast_imports
from textgen.training.fast_imports import block_optional_imports, enable_fast_imports

MODULE_NAME = "optional_dependency"


@pytest.fixture(autouse=True)
def installed_module(monkeypatch, tmp_path):
    write_file(f"{MODULE_NAME}.py", "is_imported = True")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(fast_imports, "_is_enabled", False)
    yield
    sys.modules.pop(MODULE_NAME, None)
    gc.unfreeze()


def test_nothing_is_blocked_by_default():
    with block_optional_imports(MODULE_NAME):
        assert import_module(MODULE_NAME).is_imported


def test_module_is_blocked_only_within_the_context():
    enable_fast_imports()
    with block_optional_imports(MODULE_NAME), pytest.raises(ImportError):
        import_module(MODULE_NAME)
    assert import_module(MODULE_NAME).is_imported


def test_module_that_is_already_imported_is_not_blocked():
    module = import_module(MODULE_NAME)
    enable_fast_imports()
    with block_optional_imports(MODULE_NAME):
        assert import_module(MODULE_NAME) is module
