"""Train, resume and time every network on a GPU. `--device cpu` runs the checks without one."""

import signal
import sys
import tempfile
import warnings
from functools import partial
from itertools import count
from pathlib import Path

import click
import numpy as np

import textgen
from benchmarks.harness import REVIEWS_PATH, VERSE_PATH, run_peer, run_textgen
from textgen.classify.metrics import compute_cross_entropy
from textgen.classify.neural.architectures import build_padded_inputs
from textgen.classify.options import NEURAL_ARCHITECTURES
from textgen.nn.initializers import initialize_recurrent
from textgen.training.backends import initialize_device
from textgen.training.events import StepEvent

INTERRUPTED_STEP_INDEX = 1
FLOAT32_LOSS_TOLERANCE = 1e-4
MIXED_PRECISION_LOSS_TOLERANCE = 0.03
PEER_TIME_FRACTIONS = (0.5, 1.0)
SHORT_RUN_SECONDS = 12


def train_and_resume(train, data_path, **options):
    """Call `train`, interrupt it after a few steps, resume it, and return the model."""
    step_indices = count()

    def interrupt_once(event):
        if isinstance(event, StepEvent) and next(step_indices) == INTERRUPTED_STEP_INDEX:
            signal.raise_signal(signal.SIGINT)

    try:
        train(data_path, on_event=interrupt_once, **options)
    except textgen.Interrupted:
        return train(data_path, resume=True, **options)
    raise RuntimeError("The run ended before it could be interrupted.")


def compute_loss_error(network, inputs, carry, expected_loss):
    """Return the error of the Keras `network`'s loss. It is relative if `expected_loss` > 1."""
    import keras

    from textgen.training.network import to_numpy

    inputs, carry = keras.tree.map_structure(keras.ops.convert_to_tensor, (inputs, carry))
    loss, _, _ = network.compute_loss(inputs, {}, carry)
    return abs(float(to_numpy(loss)) - expected_loss) / max(expected_loss, 1)


def compute_generator_error(model, device):
    """Compare the generator's loss on `device` with its loss in NumPy, on the same tokens."""
    from textgen.models.bilstm.network import BiLSTMNetwork

    text = VERSE_PATH.read_text("utf-8")[:400]
    token_ids = model.token_table.encode(text).token_ids[None]  # (1, time)
    input_ids = token_ids[:, :-1]
    target_ids = token_ids[:, 1:]

    numpy_rnn = model.predictor.neural_lm.rnn
    state = numpy_rnn.create_zero_state(1)
    features, _ = numpy_rnn.forward(state, input_ids.T)
    expected_loss = compute_cross_entropy(numpy_rnn.compute_logits(features), target_ids[0])

    *carry, context_ids = state
    inputs = {
        "input_ids": np.hstack([context_ids, input_ids]).astype(np.int32),
        "target_ids": target_ids,
    }
    network = BiLSTMNetwork(model.config, model.weights, device)
    return compute_loss_error(network, inputs, carry, expected_loss)


def compute_classifier_error(model, device):
    """Compare the classifier's loss on `device` with its loss in NumPy, on the same texts."""
    from textgen.classify.neural.network import ClassifierNetwork

    scorer = model.scorer
    config = scorer.config
    texts = ["The soup was cold.", "Lovely staff and a fine room", "Slow"]
    sequences = [scorer.vocabulary.encode(model.preprocessor.tokenize(text)) for text in texts]
    inputs = build_padded_inputs(sequences, 8)
    inputs["embedding_dropout_mask"] = np.ones((len(texts), config.embedding_dim), np.float32)
    inputs["feature_dropout_mask"] = np.ones((len(texts), config.feature_size), np.float32)
    inputs["targets"] = np.array([1, 0, 1], np.int32)
    expected_loss = compute_cross_entropy(scorer.compute_batch_logits(inputs), inputs["targets"])
    network = ClassifierNetwork(config, scorer.weights, device, freeze_embeddings=False)
    return compute_loss_error(network, inputs, [], expected_loss)


def expects_fused_kernel(cell_type, device):
    """JAX binds only cuDNN's LSTM. Its GRU is a compiled loop."""
    return device.is_gpu and (device.backend, cell_type) != ("jax", "gru")


def uses_fused_kernel(cell_type, device):
    """Whether a recurrent layer of `cell_type` calls cuDNN on `device`."""
    import keras

    from textgen.training.network import Network, RecurrentLayer

    width = 16
    weights = initialize_recurrent(np.random.default_rng(0), "layer", cell_type, width, width)
    network = Network(weights, device)
    layer = RecurrentLayer(network, "layer", cell_type)
    inputs = network.cast(keras.ops.ones((4, 8, width)))  # (time, batch, input_dim)
    if device.backend == "tensorflow":
        import tensorflow as tf

        operations = tf.function(layer).get_concrete_function(inputs).graph.as_graph_def()
    elif device.backend == "jax":
        import jax

        operations = jax.jit(layer).lower(inputs).as_text()
    else:
        import torch

        with torch.profiler.profile() as profile:
            layer(inputs)
        operations = [event.name for event in profile.events()]
    return any(name in str(operations).lower() for name in ("cudnnrnn", "cudnn_rnn"))


def iter_checks(device, device_name, work_directory):
    """Run the correctness checks, and yield `(name, has_passed, detail)` for each."""
    import keras

    is_float32 = device.precision == "float32"
    tolerance = FLOAT32_LOSS_TOLERANCE if is_float32 else MIXED_PRECISION_LOSS_TOLERANCE
    for name in ("generator", *NEURAL_ARCHITECTURES):
        options = {"device": device_name, "out": work_directory / name, "epochs": 2}
        if name == "generator":
            model = train_and_resume(textgen.train, VERSE_PATH, **options)
            compute_error = compute_generator_error
        else:
            model = train_and_resume(textgen.classify.train, REVIEWS_PATH, arch=name, **options)
            compute_error = compute_classifier_error
        with keras.device(device.keras_name):
            error = compute_error(model, device)
        yield name, error < tolerance, f"trained and resumed; its loss is {error:.1e} from NumPy's"

    for cell_type in ("lstm", "gru"):
        with keras.device(device.keras_name):
            is_fused = uses_fused_kernel(cell_type, device)
        detail = "cuDNN is used" if is_fused else "cuDNN is not used"
        yield cell_type, is_fused == expects_fused_kernel(cell_type, device), detail


def measure_peer(train_path, valid_path, device, work_directory, peer_python):
    """Train the PyTorch peer. Return its tokens per second, its seconds and its losses."""
    torch_device = "cuda" if device.is_gpu else "cpu"
    step_fraction = 1 if device.is_gpu else 0.01
    model_path = work_directory / "peer.pt"
    run_torch_lstm = partial(run_peer, "torch_lstm", executable=peer_python)
    training = run_torch_lstm("train", "large", train_path, model_path, step_fraction, torch_device)
    losses = run_torch_lstm("evaluate", model_path, valid_path, train_path).json
    return training.json["tokens/s"], training.seconds, losses


def measure_throughput(train_path, device_name, work_directory):
    """Return textgen's tokens per second with the peer's dimensions and optimizer."""
    events = []
    textgen.train(
        train_path,
        level="char",
        units=384,
        batch_size=32,
        forward_only=True,
        optimizer="adam",
        time=SHORT_RUN_SECONDS,
        device=device_name,
        out=work_directory / "throughput",
        on_event=events.append,
    )
    return max(event.throughput for event in events if isinstance(event, StepEvent))


def print_comparison(train_path, valid_path, device, device_name, work_directory, peer_python):
    """Print speed and loss beside the peer's. Each time covers a whole process."""
    peer_rate, peer_seconds, peer_losses = measure_peer(
        train_path, valid_path, device, work_directory, peer_python
    )
    rate = measure_throughput(train_path, device_name, work_directory)
    click.echo(f"Tokens/s: PyTorch {peer_rate:,.0f}, textgen {rate:,.0f} ({rate / peer_rate:.2f}×)")
    click.echo(
        f"PyTorch: {peer_seconds:.1f} s, network loss {peer_losses['network_loss']:.3f}, "
        f"interpolated {peer_losses['loss']:.3f}"
    )
    for time_fraction in PEER_TIME_FRACTIONS:
        run_directory = work_directory / f"shakespeare-{time_fraction}"
        flags = [
            "--level=char",
            f"--device={device_name}",
            f"--time={time_fraction * peer_seconds}",
        ]
        seconds = run_textgen("train", train_path, *flags, "--out", run_directory).seconds
        evaluation = textgen.load(run_directory).evaluate(valid_path)
        click.echo(
            f"textgen: {seconds:.1f} s, network loss {evaluation.network_loss:.3f}, "
            f"interpolated {evaluation.loss:.3f}"
        )


@click.command()
@click.option("--data", "data_directory", required=True, type=click.Path(path_type=Path))
@click.option("--device", "device_name", type=click.Choice(["gpu", "cpu"]), default="gpu")
@click.option("--peer-python", default=sys.executable, help="A Python that has PyTorch.")
def main(data_directory, device_name, peer_python):
    """Check every network against NumPy, and compare the training speed with PyTorch's."""
    try:
        device = initialize_device(device_name)
    except textgen.TextgenError as error:
        raise click.ClickException(str(error)) from None
    click.echo(device)
    warnings.filterwarnings("error", "CUDA graph capture failed")

    failure_count = 0
    with tempfile.TemporaryDirectory() as temporary_directory:
        work_directory = Path(temporary_directory)
        for name, has_passed, detail in iter_checks(device, device_name, work_directory):
            click.echo(f"{'ok' if has_passed else 'FAILED':6} {name}: {detail}")
            failure_count += not has_passed

        train_path = data_directory / "generate" / "shakespeare.train.txt"
        valid_path = data_directory / "generate" / "shakespeare.valid.txt"
        if not train_path.exists():
            raise click.ClickException(f"Cannot measure speed: {train_path} does not exist.")
        print_comparison(train_path, valid_path, device, device_name, work_directory, peer_python)
    sys.exit(bool(failure_count))


if __name__ == "__main__":
    main()
