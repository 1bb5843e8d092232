"""The options that the training of generators and of classifiers share."""

from dataclasses import dataclass

from textgen.data.options import LoadOptions
from textgen.options import OptionGroup, Options, option
from textgen.text.files import PathLike
from textgen.training.device import DEVICES, PRECISIONS

OPTIMIZERS = ("muon", "adam", "rmsprop", "sgd")


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    """Options for any training run. A default of None means that the value depends on the data.

    An option that must stay fixed when a run is resumed also goes in `storage.schema.training`.
    """

    out: PathLike | None = option(
        None,
        "The run directory. [default: a new one under checkpoints/]",
        metavar="DIR",
        group=OptionGroup.RUN,
    )
    resume: bool = option(False, "Continue an interrupted run.", group=OptionGroup.RUN)
    overwrite: bool = option(
        False, "Replace the run in the directory, once this one finishes.", group=OptionGroup.RUN
    )
    epochs: int | None = option(
        None,
        "Passes over the data. Disables early stopping.",
        bounds=(1, 100_000),
        metavar="N",
        group=OptionGroup.RUN,
    )
    time: float | None = option(
        None,
        "Finish within this time, with a model that is sized to fit it.",
        bounds=(1, 10_000_000),
        metavar="SECONDS",
        group=OptionGroup.RUN,
    )
    units: int | None = option(
        None,
        "The hidden size of the network.",
        bounds=(1, 4096),
        metavar="N",
        group=OptionGroup.NETWORK,
    )
    embedding_size: int | None = option(
        None,
        "The dimension of the token embeddings.",
        bounds=(1, 4096),
        metavar="N",
        group=OptionGroup.NETWORK,
    )
    layers: int | None = option(
        None,
        "The number of recurrent layers.",
        bounds=(1, 8),
        metavar="N",
        group=OptionGroup.NETWORK,
    )
    dropout: float | None = option(
        None, "The dropout rate.", bounds=(0, 0.95), metavar="X", group=OptionGroup.NETWORK
    )
    batch_size: int | None = option(
        None,
        "The number of sequences in a batch.",
        bounds=(1, 4096),
        metavar="N",
        group=OptionGroup.OPTIMIZATION,
    )
    learning_rate: float | None = option(
        None,
        "The peak learning rate.",
        bounds=(1e-9, 1_000_000),
        metavar="X",
        group=OptionGroup.OPTIMIZATION,
    )
    optimizer: str | None = option(
        None, "The optimizer.", choices=OPTIMIZERS, group=OptionGroup.OPTIMIZATION
    )
    device: str = option(
        "auto",
        "The device to train on. auto selects a GPU if there is one.",
        choices=DEVICES,
        group=OptionGroup.OPTIMIZATION,
    )
    precision: str = option(
        "auto",
        "The compute dtype. auto selects the fastest for the device.",
        choices=PRECISIONS,
        group=OptionGroup.OPTIMIZATION,
    )
    encoding: str | None = option(
        None, "The files' encoding, such as cp1251.", metavar="NAME", group=OptionGroup.INPUT
    )
    text_column: str | None = option(
        None,
        "A table's text column, by name or number; a+b joins two.",
        metavar="C",
        group=OptionGroup.INPUT,
    )
    label_column: str | None = option(
        None, "A table's label column, by name or number.", metavar="C", group=OptionGroup.INPUT
    )
    delimiter: str | None = option(
        None,
        "The character between a table's cells, such as ';' or tab.",
        metavar="D",
        group=OptionGroup.INPUT,
    )
    sheet: str | None = option(
        None, "A workbook's sheet, by name or number.", metavar="S", group=OptionGroup.INPUT
    )
    random_seed: int = option(
        0,
        "The seed for the initial weights and the order of the data.",
        bounds=(0, 2**63 - 1),
        metavar="N",
        group=OptionGroup.RUN,
    )
    tensorboard: bool = option(
        False, "Also write TensorBoard logs in the run directory.", group=OptionGroup.RUN
    )

    @property
    def load_options(self) -> LoadOptions:
        """The options for loading the training data. A subclass adds its own."""
        return LoadOptions(
            encoding=self.encoding,
            text_column=self.text_column,
            label_column=self.label_column,
            delimiter=self.delimiter,
            sheet=self.sheet,
        )
