"""Choosing the BiLSTM's size, regularization and schedule from the size of the text.

These were also tried, and none lowered validation perplexity by 5%:

- Dropout on the recurrent weights: 0.7% at most, and cuDNN cannot run it.
- Dropout of whole embeddings or resampled at each step, and activation penalties: the network alone
  gained 2% at most, and the interpolated model nothing.
- More dropout and weight decay in long runs: up to 5% worse.
- Checkpoint averaging: no gain, because the learning rate already decays to 0.
- Twice the epochs on small texts, or a lower learning rate for biases: better on some texts, and
  worse on others.
- On 1 MB by character: more dropout, half the learning rate, or decaying it from the first step:
  no clear gain.
- Sequences of 32 characters instead of 64: no gain.
- A hidden layer before the logits: 0.7% by character, for over 40% more time.
"""

import math
from dataclasses import dataclass, replace

from textgen.models.bilstm.config import BiLSTMConfig
from textgen.models.training.config import TrainingConfig
from textgen.models.training.options import TrainOptions
from textgen.training.device import Device
from textgen.training.schedule import Schedule

# The compute budget of a run without a time limit.
_CPU_BUDGET_FLOPS = 2e14
_GPU_BUDGET_FLOPS = 5e15
_STARTUP_SECONDS = 6
_OVERHEAD_FLOPS_PER_TOKEN = 1e6  # represents all work that is not a matrix product

_HIDDEN_SIZES = (64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048)
_MIN_TOKENS_PER_PARAMETER = 6  # training tokens within the budget, per recurrent parameter
_CHARACTER_EMBEDDING_DIM = 64
_MIN_SAMPLED_SOFTMAX_SIZE = 1024

# Corpus sizes, in tokens, at which the batch shape and the tuning change.
_TINY_CORPUS = 4000
_SMALL_CORPUS = 20_000
_MEDIUM_CORPUS = 150_000
_LARGE_CORPUS = 500_000
_HUGE_CORPUS = 5_000_000

_MIN_STEPS = 100
_MAX_TIMED_EPOCHS = 30
_FULL_REGULARIZATION_EPOCHS = 20
_MIN_TOKEN_DROPOUT = 0.002
_LEARNING_RATES = {"adam": 0.008, "rmsprop": 0.003, "sgd": 0.5}  # Muon's is in `_Tuning`
_MAX_WARMUP_STEPS = 10
_TOKENS_PER_EVALUATION = 800_000
_MIN_EVALUATIONS = 5
_MAX_EVALUATIONS = 40
_MAX_PER_EPOCH_EVALUATIONS = 20


@dataclass(frozen=True, kw_only=True)
class CorpusStats:
    """The properties of the training split that the hyperparameters depend on."""

    token_count: int
    vocab_size: int
    label_count: int = 0
    is_alphabetic: bool = False  # whether the tokens are letters


@dataclass(frozen=True, kw_only=True)
class _Tuning:
    """The values that were tuned for one kind of text. `Schedule` documents the multipliers."""

    max_dropout: float  # at a `regularization_scale` of 1
    dropout_exponent: float = 1.5  # dropout = max_dropout * regularization_scale ** this
    input_dropout_ratio: float  # input_dropout / dropout
    max_token_dropout: float
    muon_learning_rate: float
    matrix_lr_multiplier: float
    input_lr_multiplier: float = 1.0
    projection_lr_multiplier: float = 1.0
    weight_decay_timescale: float  # in epochs, divided by the square root of the epoch count
    lr_decay_fraction: float = 1.0


def select_hyperparameters(
    options: TrainOptions,
    corpus: CorpusStats,
    device: Device,
    fixed_model_config: BiLSTMConfig | None = None,
) -> tuple[TrainingConfig[BiLSTMConfig], Schedule]:
    """Choose every hyperparameter that the user has not set.

    Args:
        options: The user's options, which take precedence.
        corpus: The size and kind of the training text.
        device: The device, which determines the compute budget.
        fixed_model_config: The dimensions of the model that is continued, if there is one.
    """
    budget_flops = _GPU_BUDGET_FLOPS if device.is_gpu else _CPU_BUDGET_FLOPS
    if options.time:
        budget_flops = device.estimate_flops() * max(options.time - _STARTUP_SECONDS, 1)
    if fixed_model_config is None:
        config = _select_largest_network(options, corpus, device, budget_flops)
    else:
        config = _select_batch_shape(fixed_model_config, options, corpus, device)
    config.validate_size()

    steps_per_epoch = max(1, round(corpus.token_count / config.tokens_per_batch))
    affordable_tokens = budget_flops / estimate_flops_per_token(config)
    affordable_epochs = affordable_tokens / (config.tokens_per_batch * steps_per_epoch)
    total_steps = _select_total_steps(options, corpus, steps_per_epoch, affordable_epochs)
    expected_epochs = total_steps / steps_per_epoch
    if options.time:
        expected_epochs = min(expected_epochs, affordable_epochs)

    # The more often the network sees each token, the more regularization it needs.
    regularization_scale = _clip(math.log(expected_epochs) / math.log(_FULL_REGULARIZATION_EPOCHS))
    tuning = _get_tuning(corpus)
    dropout = options.dropout
    if dropout is None:
        dropout = tuning.max_dropout * regularization_scale**tuning.dropout_exponent
    config = replace(
        config,
        dropout=dropout,
        input_dropout=dropout * tuning.input_dropout_ratio,
        token_dropout=_MIN_TOKEN_DROPOUT + tuning.max_token_dropout * regularization_scale**2,
    )

    optimizer = options.optimizer or "muon"
    learning_rate = _select_learning_rate(optimizer, tuning, config.model_config, options, corpus)
    # Weight decay alone shrinks the weights by a factor of e in this many steps.
    decay_epochs = tuning.weight_decay_timescale * max(expected_epochs, 1) ** 0.5
    decay_steps = decay_epochs * max(steps_per_epoch, 8)

    evaluation_count = round(expected_epochs * corpus.token_count / _TOKENS_PER_EVALUATION)
    evaluation_count = min(max(evaluation_count, _MIN_EVALUATIONS), _MAX_EVALUATIONS, total_steps)
    per_epoch_evaluation_count = min(options.epochs or 0, _MAX_PER_EPOCH_EVALUATIONS)
    schedule = Schedule(
        total_steps=total_steps,
        steps_per_epoch=steps_per_epoch,
        evaluation_count=max(evaluation_count, per_epoch_evaluation_count),
        early_stopping_patience=None if options.epochs else max(3, evaluation_count // 3),
        optimizer=optimizer,
        learning_rate=options.learning_rate or learning_rate,
        matrix_lr_multiplier=tuning.matrix_lr_multiplier,
        input_lr_multiplier=tuning.input_lr_multiplier,
        projection_lr_multiplier=tuning.projection_lr_multiplier,
        weight_decay=1 / (learning_rate * decay_steps),
        warmup_steps=min(_MAX_WARMUP_STEPS, total_steps // 10),
        decay_fraction=tuning.lr_decay_fraction,
        time_limit_seconds=options.time,
    )
    return config, schedule


def uses_input_ngrams(options: TrainOptions, corpus: CorpusStats) -> bool:
    """Return whether a new network for `options` and `corpus` embeds frequent n-grams."""
    return corpus.is_alphabetic and corpus.token_count > _LARGE_CORPUS and not options.forward_only


def estimate_flops_per_token(config: TrainingConfig[BiLSTMConfig]) -> float:
    """Estimate the cost of training with `config` on one token, at 6 FLOPs per weight."""
    model_config = config.model_config
    output_rows = model_config.hidden_size + 1.5 * config.logit_count  # projection and softmax
    output_weights = output_rows * model_config.embedding_dim
    return 6 * (model_config.recurrent_parameter_count + output_weights) + _OVERHEAD_FLOPS_PER_TOKEN


def _select_largest_network(
    options: TrainOptions, corpus: CorpusStats, device: Device, budget_flops: float
) -> TrainingConfig[BiLSTMConfig]:
    """Return the widest network that the text is large enough for and the budget can train."""
    width_factor = 0.55 if options.time or device.is_gpu else 0.4
    max_hidden_size = width_factor * corpus.token_count**0.5 + 100
    candidates = [
        _select_batch_shape(_build_model_config(size, options, corpus), options, corpus, device)
        for size in ([options.units] if options.units else _HIDDEN_SIZES)
    ]
    selected = candidates[0]
    for candidate in candidates:
        model_config = candidate.model_config
        affordable_tokens = budget_flops / estimate_flops_per_token(candidate)
        required_tokens = _MIN_TOKENS_PER_PARAMETER * model_config.recurrent_parameter_count
        if model_config.hidden_size <= max_hidden_size and affordable_tokens >= required_tokens:
            selected = candidate
    return selected


def _build_model_config(
    hidden_size: int, options: TrainOptions, corpus: CorpusStats
) -> BiLSTMConfig:
    if corpus.is_alphabetic:
        embedding_dim = _CHARACTER_EMBEDDING_DIM
    else:  # as wide as the state up to 96, and three quarters of it from 128
        embedding_dim = max(min(hidden_size, 96), hidden_size * 3 // 4)
    config = BiLSTMConfig(
        vocab_size=corpus.vocab_size,
        embedding_dim=embedding_dim,
        hidden_size=hidden_size,
        label_count=corpus.label_count,
    )
    return apply_architecture_options(config, options)


def apply_architecture_options[Config: BiLSTMConfig](
    config: Config, options: TrainOptions
) -> Config:
    """Return `config`, with each dimension that `options` specifies replaced."""
    config = replace(
        config,
        embedding_dim=options.embedding_size or config.embedding_dim,
        hidden_size=options.units or config.hidden_size,
        layer_count=options.layers or config.layer_count,
        cell_type=options.cell or config.cell_type,
        window_size=options.window or config.window_size,
    )
    if options.forward_only:
        return replace(config, backward_hidden_size=0, window_size=1)
    return config


def _select_batch_shape(
    model_config: BiLSTMConfig, options: TrainOptions, corpus: CorpusStats, device: Device
) -> TrainingConfig[BiLSTMConfig]:
    token_count = corpus.token_count
    if device.is_gpu and token_count > _LARGE_CORPUS:
        batch_size = 128 if token_count < _HUGE_CORPUS else 256
    elif token_count < _TINY_CORPUS:
        batch_size = 16
    else:
        batch_size = 32 if token_count < _MEDIUM_CORPUS else 64
    batch_size = device.round_up_batch_size(options.batch_size or batch_size)

    if token_count < _TINY_CORPUS:
        sequence_length = 16
    else:
        sequence_length = 64 if corpus.is_alphabetic and token_count > _LARGE_CORPUS else 32

    # The sample has room for every target. With 1,280 classes instead of 2,048, steps were faster
    # but perplexity after one epoch was 0.6% worse.
    sample_size = max(_MIN_SAMPLED_SOFTMAX_SIZE, batch_size * sequence_length)
    use_sampled_softmax = model_config.vocab_size > 1.5 * sample_size and not device.is_gpu
    return TrainingConfig(
        model_config=model_config,
        batch_size=batch_size,
        sequence_length=sequence_length,
        sampled_softmax_size=sample_size if use_sampled_softmax else 0,
    )


def _select_total_steps(
    options: TrainOptions, corpus: CorpusStats, steps_per_epoch: int, affordable_epochs: float
) -> int:
    if options.epochs:
        return options.epochs * steps_per_epoch
    if options.time:
        epochs: float = _MAX_TIMED_EPOCHS  # the time limit usually ends the run first
    else:
        # A small text needs many epochs and a large one few: 4 at a million tokens.
        useful_epochs = _clip(4 * (1e6 / corpus.token_count) ** 0.5, 2.0, 16.0)
        epochs = min(useful_epochs, affordable_epochs)
    return max(_MIN_STEPS, round(epochs * steps_per_epoch))


def _get_tuning(corpus: CorpusStats) -> _Tuning:
    token_count = corpus.token_count
    if not corpus.is_alphabetic:
        # A small text gains from a higher learning rate for the layers and a lower one for the
        # projection. On a million words that was 5% worse, so this goes from 1 at 25,000 tokens to
        # 0 at 500,000.
        small_text_weight = _clip(math.log(_LARGE_CORPUS / token_count, 20))
        base_multiplier = min(0.3, 0.08 * (token_count / 15_000) ** 0.27)
        return _Tuning(
            max_dropout=0.55,
            input_dropout_ratio=1.0,
            max_token_dropout=0.05,
            muon_learning_rate=0.025,
            matrix_lr_multiplier=base_multiplier * 1.5**small_text_weight,
            input_lr_multiplier=2.0**small_text_weight,
            projection_lr_multiplier=0.3**small_text_weight,
            weight_decay_timescale=0.8,
        )
    if token_count < _MEDIUM_CORPUS:
        return _Tuning(
            max_dropout=0.3 if token_count > _SMALL_CORPUS else 0.55,
            input_dropout_ratio=0.3,
            max_token_dropout=0.0,
            muon_learning_rate=0.02,
            matrix_lr_multiplier=0.4,
            weight_decay_timescale=1.2,
        )
    return _Tuning(
        max_dropout=0.3,
        dropout_exponent=2.0,
        input_dropout_ratio=0.0,
        max_token_dropout=0.02,
        muon_learning_rate=0.04,
        matrix_lr_multiplier=0.2,
        weight_decay_timescale=0.6 if token_count > _LARGE_CORPUS else 1.2,
        lr_decay_fraction=0.5,
    )


def _select_learning_rate(
    optimizer: str,
    tuning: _Tuning,
    model_config: BiLSTMConfig,
    options: TrainOptions,
    corpus: CorpusStats,
) -> float:
    if optimizer == "muon":
        learning_rate = tuning.muon_learning_rate
        if not corpus.is_alphabetic and model_config.hidden_size > 256:
            # At the full learning rate, a wider network does no better than a narrow one.
            learning_rate *= 160 / model_config.hidden_size
    else:
        learning_rate = _LEARNING_RATES[optimizer]
    if model_config.cell_type == "rnn":  # without gates, large updates destabilize it
        learning_rate /= 4
    if options.init:
        learning_rate /= 2
    return learning_rate


def _clip(value: float, minimum: float = 0.0, maximum: float = 1.0) -> float:
    return min(maximum, max(minimum, value))
