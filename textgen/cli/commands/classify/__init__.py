"""The `textgen classify` group."""

import click

from textgen.cli.commands.classify import audit, compare, eval, predict, train


@click.group(
    commands={
        "train": train.command,
        "predict": predict.command,
        "eval": eval.command,
        "compare": compare.command,
        "audit": audit.command,
    }
)
def command() -> None:
    """Train and use a text classifier.

    \b
      textgen classify train corpora/reviews.csv
      textgen classify predict "The soup was cold"
      textgen classify predict --labels negative,positive "The soup was cold"
    """
