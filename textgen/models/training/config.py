"""The hyperparameters that determine a training step, apart from the optimizer's."""

from dataclasses import dataclass
from typing import Any

from textgen.errors import TextgenError
from textgen.messages import Message
from textgen.models.config import ModelConfig
from textgen.storage.schema.generator import MODEL_CONFIG_KEY, TRAINING_CONFIG_SCHEMA
from textgen.training.task import MAX_PARAMETER_COUNT

_MAX_BATCH_ACTIVATIONS = 4e9  # 16 GB in float32
# Approximate numbers of values that a training step keeps for each token.
_ACTIVATIONS_PER_HIDDEN_UNIT = 12
_ACTIVATIONS_PER_LOGIT = 2


@dataclass(frozen=True, kw_only=True)
class TrainingConfig[Config: ModelConfig]:
    """A network, the shape of its batches, and its regularization.

    Attributes:
        model_config: The dimensions of the network.
        batch_size: The number of rows in a batch.
        sequence_length: The number of target tokens in a row.
        dropout: The dropout rate for the outputs of each forward layer.
        input_dropout: The dropout rate for the embeddings.
        token_dropout: The fraction of input tokens that are replaced by the unknown token.
        sampled_softmax_size: The number of classes in a sampled softmax, or 0 for the full one.
    """

    model_config: Config
    batch_size: int
    sequence_length: int = 1
    dropout: float = 0.0
    input_dropout: float = 0.0
    token_dropout: float = 0.0
    sampled_softmax_size: int = 0

    @property
    def tokens_per_batch(self) -> int:
        """The number of target tokens in a batch."""
        return self.batch_size * self.sequence_length

    @property
    def logit_count(self) -> int:
        """The number of logits that training computes for each token."""
        return self.sampled_softmax_size or self.model_config.vocab_size

    def validate_size(self) -> None:
        """Raise `TextgenError` if the network or a batch is too large to train."""
        model_config = self.model_config
        if model_config.approximate_parameter_count > MAX_PARAMETER_COUNT:
            raise TextgenError(
                Message(
                    "The network would have {count:,} parameters, and the limit is {limit:,}. "
                    "Lower `units`, `layers` or `max_vocabulary`.",
                    count=model_config.approximate_parameter_count,
                    limit=MAX_PARAMETER_COUNT,
                )
            )
        hidden_unit_count = model_config.hidden_size * model_config.layer_count
        activations_per_token = (
            _ACTIVATIONS_PER_HIDDEN_UNIT * hidden_unit_count
            + _ACTIVATIONS_PER_LOGIT * self.logit_count
        )
        if self.tokens_per_batch * activations_per_token > _MAX_BATCH_ACTIVATIONS:
            raise TextgenError(
                Message("One batch would need more than 16 GB. Lower `batch_size` or `units`.")
            )

    def to_record(self) -> dict[str, Any]:
        """Return the saved form of this config."""
        model_record = {MODEL_CONFIG_KEY: self.model_config.to_record()}
        return model_record | TRAINING_CONFIG_SCHEMA.serialize(self)

    def restore_from_record(self, record: dict[str, Any]) -> TrainingConfig[Config]:
        """Return a config with this `model_config`, and every other value from `record`."""
        saved_values = {key: value for key, value in record.items() if key != MODEL_CONFIG_KEY}
        return TRAINING_CONFIG_SCHEMA.deserialize(
            TrainingConfig, saved_values, model_config=self.model_config
        )
