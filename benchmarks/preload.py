"""The fork server of `fault_injection` imports this once, which saves each child seconds."""

from importlib import import_module

from textgen.training.backends import import_keras
from textgen.training.fast_imports import enable_fast_imports

enable_fast_imports()
import_keras()
import_module("textgen.models.train")
import_module("textgen.models.bilstm.task")
import_module("textgen.training.backends.tensorflow")
