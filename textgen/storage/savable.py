"""The `save` method that generators and classifiers share."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from textgen.errors import TextgenError
from textgen.messages import Message
from textgen.storage.checkpoint import Checkpoint
from textgen.storage.files import write_atomically
from textgen.storage.runs import BEST_FILENAME
from textgen.text.files import PathLike, convert_to_path


class SavableModel:
    """Base class of a model that can be saved. A subclass implements `to_checkpoint`."""

    history: list[dict[str, Any]]  # one record for each evaluation during training

    def to_checkpoint(self) -> Checkpoint:
        """Return the contents of the model's file, without its `history`."""
        raise NotImplementedError

    def save(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write the model to a single file, which `textgen.load` opens, and return its path.

        Args:
            path: The file, or an existing directory in which to write `best.safetensors`.
            overwrite: Whether to replace an existing file.
        """
        output_path = convert_to_path(path)
        if output_path.is_dir():
            output_path /= BEST_FILENAME
        if output_path.exists() and not overwrite:
            raise TextgenError(
                Message(
                    "{path} already exists. Replace it with `overwrite=True`, or use another path.",
                    path=output_path,
                )
            )
        checkpoint = self.to_checkpoint()
        checkpoint = replace(checkpoint, header=checkpoint.header | {"history": self.history})
        try:
            output_path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(output_path, checkpoint.write)
        except OSError as error:
            raise TextgenError(f"Cannot write {output_path}: {error.strerror}.") from None
        return output_path
