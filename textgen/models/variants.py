"""Choosing the subclass of `LanguageModel` for a file or for training options.

Each class is imported only when it is chosen: the adapter's imports would slow every start-up.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from textgen.models.language_model import LanguageModel
from textgen.storage.checkpoint import Checkpoint, report_corruption
from textgen.storage.runs import read_model
from textgen.storage.schema import GENERATOR
from textgen.storage.schema.generator import TEXTBOOK_KEY
from textgen.text.files import PathLike

if TYPE_CHECKING:
    from textgen.models.training.options import TrainOptions


def load_generator(model: PathLike | None = None) -> LanguageModel:
    """Load the generator at `model`, a run directory or a file. None selects the newest one."""
    path, checkpoint = read_model(model, GENERATOR)
    return deserialize_generator(checkpoint, path)


def deserialize_generator(checkpoint: Checkpoint, path: Path) -> LanguageModel:
    """Create the generator in `checkpoint`, which was read from `path`."""
    with report_corruption(path):
        is_adapter = checkpoint.header["style"]["on_base"]
        is_textbook = checkpoint.header["shape"][TEXTBOOK_KEY]
    model_class = _import_model_class(is_adapter=is_adapter, is_textbook=is_textbook)
    return model_class.from_checkpoint(checkpoint, path)


def select_model_class(options: TrainOptions) -> type[LanguageModel]:
    """Return the variant that a new run with `options` trains."""
    return _import_model_class(
        is_adapter=options.base is not None, is_textbook=options.preset == "textbook"
    )


def _import_model_class(*, is_adapter: bool, is_textbook: bool) -> type[LanguageModel]:
    if is_adapter:
        from textgen.models.adapter.model import AdapterModel

        return AdapterModel
    if is_textbook:
        from textgen.models.textbook.model import TextbookModel

        return TextbookModel
    from textgen.models.bilstm.model import BiLSTMModel

    return BiLSTMModel
