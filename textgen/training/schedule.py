"""The length of a run, its optimizer settings and its learning rate schedule."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """The settings that the trainer and the optimizer follow.

    Args:
        total_steps: The number of training steps.
        steps_per_epoch: The number of steps in one pass over the data.
        evaluation_count: How many times to evaluate and save, at even intervals.
        early_stopping_patience: Stop after this many evaluations without a lower validation loss.
            None disables early stopping.
        optimizer: One of `OPTIMIZERS`.
        learning_rate: The peak learning rate.
        matrix_lr_multiplier: Muon's learning rate for matrices, relative to that for other weights.
        input_lr_multiplier: A further factor for the input kernel of a layer.
        projection_lr_multiplier: A further factor for the kernel that leads to the logits.
        weight_decay: Decoupled weight decay, as in AdamW. Biases are exempt.
        warmup_steps: The number of steps over which the learning rate rises linearly.
        decay_fraction: The final fraction of the run, over which it falls linearly to zero.
        time_limit_seconds: The time after which the run ends, even if steps remain.
    """

    total_steps: int
    steps_per_epoch: int
    evaluation_count: int
    early_stopping_patience: int | None
    optimizer: str
    learning_rate: float
    matrix_lr_multiplier: float = 0.2
    input_lr_multiplier: float = 1.0
    projection_lr_multiplier: float = 1.0
    weight_decay: float = 0.0
    warmup_steps: int = 0
    decay_fraction: float = 0.0
    time_limit_seconds: float | None = None

    def get_learning_rate(self, step: int, progress: float) -> float:
        """Return the learning rate at `step`, when the fraction `progress` of the run is done."""
        warmup_factor = min(1.0, (step + 1) / (self.warmup_steps + 1))
        decay_factor = 1.0
        if self.decay_fraction:
            decay_factor = min(1.0, (1 - progress) / self.decay_fraction)
        return self.learning_rate * warmup_factor * decay_factor

    def get_lr_multiplier(self, matrix_name: str) -> float:
        """Return the factor that Muon applies to the learning rate for the weight `matrix_name`."""
        if matrix_name.endswith("recurrent_kernel"):
            return self.matrix_lr_multiplier
        if matrix_name == "projection/kernel":
            return self.matrix_lr_multiplier * self.projection_lr_multiplier
        return self.matrix_lr_multiplier * self.input_lr_multiplier
