"""Loading a generator for a command."""

from collections.abc import Sequence

from textgen.cli.flags import format_flag
from textgen.cli.model_selection import select_model
from textgen.models.language_model import LanguageModel
from textgen.models.variants import load_generator
from textgen.storage.schema import GENERATOR


def load_generator_with_progress(
    model_name: str | None, inputs: Sequence[str] = ()
) -> LanguageModel:
    """Load the generator that `select_model(model_name, GENERATOR, inputs)` returns, and its base.

    The base model may have to be downloaded, so its progress is shown.
    """
    model = load_generator(select_model(model_name, GENERATOR, inputs))
    if model.base_name:
        from textgen.cli.progress import display

        with display(format_flag) as callback:
            model.load_base(callback)
    return model
