"""Training on TensorFlow, on one device, several GPUs or several machines."""

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf

from textgen.errors import TextgenError
from textgen.messages import Message
from textgen.nn.cells import Array
from textgen.training.backends.base import TrainStep, get_input_shapes
from textgen.training.device import DetectedDevices, Device
from textgen.training.network import LossOutput
from textgen.training.optimizers import Muon
from textgen.training.task import Batch, Task
from textgen.training.tensorflow_kernels import compile_with_xla

# With fewer rows, packing the recurrent kernel takes longer than the matrix product itself.
_MIN_ROWS_PER_SHARD = 16


@cache
def find_devices(allow_gpu: bool) -> DetectedDevices:
    """Return whether there is a GPU, and a `tf.distribute.Strategy` if there are several replicas.

    The strategy uses GPUs only if `allow_gpu` is set.
    """
    tf.get_logger().setLevel(logging.ERROR)
    gpus = tf.config.list_physical_devices("GPU")
    has_gpu = bool(gpus)
    with suppress(RuntimeError):  # raised if the calling program has already initialized the GPUs
        for gpu in gpus:
            tf.config.experimental.set_memory_growth(gpu, True)
    if os.environ.get("TF_CONFIG"):
        if not allow_gpu:
            tf.config.set_visible_devices([], "GPU")
        return DetectedDevices(has_gpu, tf.distribute.MultiWorkerMirroredStrategy())
    if has_gpu and allow_gpu and (gpu_error := _find_gpu_error()):
        return DetectedDevices(has_gpu, gpu_error=gpu_error)
    devices = tf.config.list_logical_devices("GPU" if has_gpu and allow_gpu else "CPU")
    strategy = tf.distribute.MirroredStrategy(devices) if len(devices) > 1 else None
    return DetectedDevices(has_gpu, strategy)


def _find_gpu_error() -> str | None:
    """Run one kernel on the GPU. TensorFlow also lists GPUs that its wheel has no kernels for."""
    try:
        with tf.device("GPU:0"):
            tf.tanh(tf.cast(tf.range(2), tf.float32)).numpy()
    except tf.errors.OpError as error:
        return (
            f"TensorFlow cannot run on this GPU ({error.message.strip()}). To use the GPU, install "
            "PyTorch with CUDA and set KERAS_BACKEND=torch."
        )
    return None


class TensorFlowTrainStep(TrainStep):
    """A training step that is traced into one graph for each shape of batch."""

    def __init__(self, task: Task, device: Device) -> None:
        super().__init__(task, device)
        self._strategy = device.strategy

        # XLA fuses the optimizer's many passes over the weights. It cannot span replicas, and on a
        # CPU, Muon compiles its own updates.
        self._update_weights: Callable[..., None] = self._apply_gradients
        is_compiled_by_optimizer = isinstance(self.optimizer, Muon) and not device.is_gpu
        if not self._strategy and not is_compiled_by_optimizer:
            self._update_weights = compile_with_xla(self._apply_gradients)

        train = self._train_distributed if self._strategy else self._train_on_replica
        self._train_function = tf.function(train, autograph=False)
        # Looking graphs up here saves `tf.function`'s own dispatch, which is 2.5% of a small step.
        self._graph_by_shapes: dict[tuple[Any, ...], Any] = {}
        self._gather_function = tf.function(self._gather_from_replicas, autograph=False)

    def all_reduce_max(self, *values: float) -> Sequence[float]:
        """Return the maximum of each of `values` over all workers."""
        if not isinstance(self._strategy, tf.distribute.MultiWorkerMirroredStrategy):
            return values
        gathered = _call_graph(self._gather_function, np.array([values]))  # (replicas, len(values))
        return gathered.numpy().max(axis=0).tolist()

    def _get_device_scope(self) -> AbstractContextManager[Any]:
        if self.device.strategy:
            return self.device.strategy.scope()
        return super()._get_device_scope()

    def _run_step(self, batch: Batch, learning_rate: float) -> LossOutput:
        arguments = (batch.inputs, batch.shared_inputs, self.carry, np.float32(learning_rate))
        shapes = get_input_shapes(batch.inputs, batch.shared_inputs)
        with self._get_device_scope():
            graph = self._graph_by_shapes.get(shapes)
            if graph is None:
                graph = self._train_function.get_concrete_function(*arguments)
                self._graph_by_shapes[shapes] = graph
            return _call_graph(graph, *arguments)

    def _train_distributed(
        self,
        inputs: dict[str, Array],
        shared_inputs: dict[str, Array],
        carry: list[Array],
        learning_rate: Array,
    ) -> LossOutput:
        """Every worker builds the whole batch, and each replica trains on its own shard of it."""

        def train_on_shard() -> LossOutput:
            context = tf.distribute.get_replica_context()
            shard_inputs, shard_carry = _select_shard(
                (inputs, carry), context.replica_id_in_sync_group, context.num_replicas_in_sync
            )
            loss, accuracy, shard_carry = self._train_on_replica(
                shard_inputs, shared_inputs, shard_carry, learning_rate=None
            )
            loss, accuracy = context.all_reduce("MEAN", [loss, accuracy])
            return loss, accuracy, [context.all_gather(array, 0) for array in shard_carry]

        self.optimizer.learning_rate = learning_rate  # a replica cannot assign a mirrored variable
        replica_outputs = self._strategy.run(train_on_shard)
        return self._strategy.experimental_local_results(replica_outputs)[0]  # all are equal

    def _train_on_replica(
        self,
        inputs: dict[str, Array],
        shared_inputs: dict[str, Array],
        carry: list[Array],
        learning_rate: Array | None,
    ) -> LossOutput:
        """Train on one device. A `learning_rate` of None keeps the optimizer's current one."""
        batch_size = tf.nest.flatten(inputs)[0].shape[0]
        shard_count = self._select_shard_count(batch_size)
        with tf.GradientTape() as tape:
            shard_outputs = []
            for shard_index in range(shard_count):
                shard_inputs, shard_carry = _select_shard((inputs, carry), shard_index, shard_count)
                shard_outputs.append(
                    self.network.compute_loss(shard_inputs, shared_inputs, shard_carry)
                )
            losses, accuracies, shard_carries = zip(*shard_outputs, strict=True)
            scaled_loss_sum = self.optimizer.scale_loss(tf.add_n(losses))
        weights = [variable.value for variable in self.trainable_variables]
        gradients = tape.gradient(scaled_loss_sum, weights)
        dense_gradients = [tf.convert_to_tensor(gradient) for gradient in gradients]
        total_shard_count = shard_count * self.device.replica_count
        self._update_weights(dense_gradients, total_shard_count, learning_rate)
        next_carry = [tf.concat(shards, 0) for shards in zip(*shard_carries, strict=True)]
        return tf.reduce_mean(losses), tf.reduce_mean(accuracies), next_carry

    def _select_shard_count(self, batch_size: int) -> int:
        """A recurrent loop uses only one core, so on a CPU each core gets an equal shard."""
        if self.device.is_gpu:
            return 1
        max_shard_count = max(1, min(self.device.core_count, batch_size // _MIN_ROWS_PER_SHARD))
        return max(count for count in range(1, max_shard_count + 1) if batch_size % count == 0)

    def _apply_gradients(
        self, gradients: list[Array], total_shard_count: int, learning_rate: Array | None
    ) -> None:
        """Apply `gradients`, which are sums over this replica's shards of the batch."""
        if learning_rate is not None:
            self.optimizer.learning_rate = learning_rate
        if self._strategy and self.device.precision == "float16":
            # Keras checks for overflow before it sums over replicas, so each replica must see the
            # others' gradients. Keras then sums these means, which gives the same total.
            gradients = tf.distribute.get_replica_context().all_reduce("MEAN", gradients)
        mean_gradients = [gradient / total_shard_count for gradient in gradients]
        self.optimizer.apply(mean_gradients, self.trainable_variables)

    def _gather_from_replicas(self, values: Array) -> Array:
        return self._strategy.gather(self._strategy.run(lambda: tf.identity(values)), 0)


def _call_graph(graph: Callable[..., Any], *arguments: Any) -> Any:
    """Call `graph`, and raise `TextgenError` if it fails because another worker is unreachable."""
    try:
        return graph(*arguments)
    except (tf.errors.UnavailableError, tf.errors.AbortedError) as error:
        message = Message("Another worker has stopped. Restart all workers with `resume=True`.")
        raise TextgenError(message) from error


def _select_shard(arrays: Any, shard_index: Array, shard_count: int) -> Any:
    """Split each of the nested `arrays` by rows into `shard_count` shards, and return one."""

    def select_rows(array: Array) -> Array:
        shard_size = array.shape[0] // shard_count
        shard = array[shard_index * shard_size : (shard_index + 1) * shard_size]
        return tf.ensure_shape(shard, (shard_size, *array.shape[1:]))

    return tf.nest.map_structure(select_rows, arrays)


TRAIN_STEP_CLASS = TensorFlowTrainStep
