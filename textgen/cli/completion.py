"""Completing the names of models in the shell."""

import os
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class ModelType(click.Path):
    """A model's name or path. It completes as a name or, if no name matches, as a path."""

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        names = complete_model_name(ctx, param, incomplete)
        return names or super().shell_complete(ctx, param, incomplete)


def complete_model_name(
    context: click.Context, parameter: click.Parameter, prefix: str
) -> list[CompletionItem]:
    """Return the names of the saved models that start with `prefix`, newest first."""
    import shlex

    from click.shell_completion import CompletionItem

    from textgen.storage.runs import list_saved_models

    names = [name for name in list_saved_models() if name.startswith(prefix) and name.isprintable()]
    if os.environ.get("_TEXTGEN_COMPLETE") == "bash_complete":  # bash inserts a completion as it is
        names = list(map(shlex.quote, names))
    return list(map(CompletionItem, names))
