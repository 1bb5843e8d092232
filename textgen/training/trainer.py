"""The training loop, with evaluation, checkpointing, early stopping and a time limit."""

import time
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from textgen.errors import Interrupted, TextgenError
from textgen.messages import Message
from textgen.storage.checkpoint import Checkpoint
from textgen.storage.run_directory import RunDirectory
from textgen.storage.runs import BEST_FILENAME
from textgen.storage.schema.training import (
    SCHEDULE_SCHEMA,
    TRAINER_STATE_SCHEMA,
    TRAINING_KEY,
    TrainingRecord,
)
from textgen.training.backends import create_train_step
from textgen.training.device import Device
from textgen.training.events import (
    Callback,
    EvaluationEvent,
    LogMessage,
    StageEvent,
    StepEvent,
    TrainingStartEvent,
)
from textgen.training.process import defer_stop_signals, release_freed_memory, suppress_stderr
from textgen.training.schedule import Schedule
from textgen.training.task import Snapshot, Task

MAX_SAVE_INTERVAL_SECONDS = 55.0
_DIVERGED_LOSS = 50.0  # a uniform distribution over a million tokens has a loss of 14
_SHUTDOWN_SECONDS = 0.8  # reserved from the time limit for the final report and Python's exit
_INITIAL_SAVE_SECONDS = 0.5  # the assumed duration of a save, until one has been timed
_FINAL_SAVE_MARGIN = 1.5  # the time that is reserved for the final save, in save durations
# With a time limit, an evaluation is postponed unless training can run for this many save
# durations both before and after it. So most of the time goes to training, however slow saves are.
_MIN_TRAINING_TO_SAVE_RATIO = 4
# As in Keras, the number of steps that are queued before the host waits for their metrics.
_CPU_STEPS_PER_EXECUTION = 1
_GPU_STEPS_PER_EXECUTION = 8
_EPSILON = 1e-9


class MetricSums(NamedTuple):
    """Sums over the steps since the last evaluation. They are saved as a list, in this order."""

    loss: float = 0.0
    accuracy: float = 0.0
    step_count: int = 0


@dataclass
class TrainerState:
    """The progress of a run. It is saved in `last.safetensors`."""

    step: int = 0  # the number of completed steps
    time_fraction: float = 0.0  # the fraction of the time limit that has been used
    evaluation_index: int = 0  # the number of scheduled evaluations that were run or skipped
    evaluations_since_best: int = 0
    best_loss: float | None = None
    elapsed_seconds: float = 0.0  # including the time before the run was resumed
    metric_sums: MetricSums = field(default_factory=MetricSums)
    history: list[dict[str, Any]] = field(default_factory=list)
    is_finished: bool = False

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> TrainerState:
        """Restore the state from `record`, which follows `TRAINER_STATE_SCHEMA`."""
        state = TRAINER_STATE_SCHEMA.deserialize(cls, record)
        return replace(state, metric_sums=MetricSums(*state.metric_sums))


class Trainer:
    """Trains the network of a task. Creating a trainer builds the network.

    Args:
        task: The model, its data and its schedule.
        device: Where to compute.
        run_directory: Where to save.
        state: The progress so far, which the trainer updates in place.
        start_time: The `time.monotonic()` value from which the time limit counts.
        callback: Receives the events of the run.
        resume_checkpoint: The checkpoint from which to restore the weights and the optimizer.
    """

    def __init__(
        self,
        task: Task,
        device: Device,
        run_directory: RunDirectory,
        state: TrainerState,
        start_time: float,
        callback: Callback,
        resume_checkpoint: Checkpoint | None = None,
    ) -> None:
        self.task = task
        self.schedule = task.schedule
        self.device = device
        self.run_directory = run_directory
        self.state = state
        self._start_time = start_time
        self._callback = callback
        self._seconds_before_resume = state.elapsed_seconds
        self._deadline: float | None = None  # set when the loop starts
        self._continues_time_limit = _has_time_limit(resume_checkpoint, self.schedule)
        self._last_save_time = time.monotonic()
        self._save_seconds = _INITIAL_SAVE_SECONDS  # how long a snapshot and its save take

        if device.gpu_error:
            callback(LogMessage(f"Training on the CPU. {device.gpu_error}"))
        callback(StageEvent("Building the network"))
        with suppress_stderr():
            self._train_step = create_train_step(task, device)
        if resume_checkpoint is not None:
            self._train_step.restore_state(resume_checkpoint.tensors)

    @property
    def progress(self) -> float:
        """The completed fraction of the run: by steps or by time, whichever is greater."""
        step_fraction = self.state.step / self.schedule.total_steps
        return min(1.0, max(step_fraction, self.state.time_fraction))

    @property
    def epoch(self) -> float:
        """The number of completed epochs, with its fractional part."""
        return self.state.step / self.schedule.steps_per_epoch

    def train(self) -> None:
        """Train until the schedule ends or early stopping applies.

        Raises:
            Interrupted: After SIGINT or SIGTERM, once the run is saved.
        """
        self._callback(
            TrainingStartEvent(
                run_directory=self.run_directory.path,
                device=str(self.device),
                parameter_count=self._train_step.network.count_parameters(),
                unit=self.task.unit,
                history=list(self.state.history),
            )
        )
        with defer_stop_signals() as received_signals:
            with suppress_stderr():
                self._run_steps(1)  # the first step compiles, so it is not timed
            release_freed_memory()
            self._run_loop(received_signals)

    def _run_loop(self, received_signals: list[int]) -> None:
        state = self.state
        steps_per_execution = (
            _GPU_STEPS_PER_EXECUTION if self.device.is_gpu else _CPU_STEPS_PER_EXECUTION
        )
        throughput_meter = _ThroughputMeter(self.progress)
        self._deadline = self._compute_deadline()
        previous_time = time.monotonic()
        while True:
            now = time.monotonic()
            self._advance_time_fraction(previous_time, now)
            previous_time = now

            # Clocks and signals differ between workers, and all must take the same branches.
            state.time_fraction, signal_number, is_short_of_time = self._train_step.all_reduce_max(
                state.time_fraction,
                max(received_signals, default=0),
                float(self._is_short_of_time(now)),
            )

            is_evaluation_due = self._count_due_evaluations() > state.evaluation_index
            if is_evaluation_due and (self.progress == 1 or not is_short_of_time):
                self._callback(self._run_validation())
                (is_finished,) = self._train_step.all_reduce_max(float(state.is_finished))
                if is_finished:
                    break

            unsaved_seconds = now - self._last_save_time + self._save_seconds
            if signal_number or unsaved_seconds > MAX_SAVE_INTERVAL_SECONDS:
                self._save_between_evaluations()
            if signal_number:
                raise Interrupted(self.run_directory.path, int(signal_number))

            loss, unit_count = self._run_steps(steps_per_execution)
            throughput, remaining_seconds = throughput_meter.update(unit_count, self.progress)
            self._callback(
                StepEvent(
                    fraction=self.progress,
                    epoch=self.epoch,
                    loss=loss,
                    throughput=throughput,
                    remaining_seconds=remaining_seconds,
                )
            )
        if self.progress < 1:
            self._callback(LogMessage("Stopped early: the validation loss stopped improving."))

    def _run_steps(self, max_step_count: int) -> tuple[float, int]:
        """Run up to `max_step_count` steps, stopping early if an evaluation becomes due.

        Returns:
            The loss of the last step, and the total `unit_count` of the batches.
        """
        state = self.state
        due_evaluation_count = self._count_due_evaluations()
        unit_count = 0
        for _ in range(max_step_count):
            batch = self.task.get_batch(state.step)
            self._train_step(batch, self.schedule.get_learning_rate(state.step, self.progress))
            state.step += 1
            unit_count += batch.unit_count
            if self._count_due_evaluations() > due_evaluation_count:
                break

        for loss, accuracy in self._train_step.fetch_metrics():
            self._raise_if_diverged(loss)
            sums = state.metric_sums
            state.metric_sums = MetricSums(
                loss=sums.loss + loss,
                accuracy=sums.accuracy + accuracy,
                step_count=sums.step_count + 1,
            )
        return loss, unit_count

    def _raise_if_diverged(self, loss: float) -> None:
        if loss < _DIVERGED_LOSS:  # false for NaN
            return
        best_path = self.run_directory.save_path / BEST_FILENAME
        best_model_note = f"The best model so far is in {best_path}. " if best_path.exists() else ""
        raise TextgenError(
            Message(
                "Training diverged by step {step}: the loss reached {loss:.3g}. {best_model_note}"
                "Use a `learning_rate` well below {learning_rate:g}.",
                step=self.state.step,
                loss=loss,
                best_model_note=best_model_note,
                learning_rate=self.schedule.learning_rate,
            )
        )

    def _compute_deadline(self) -> float | None:
        """Return the `time.monotonic()` value by which the run must be saved, if there is one."""
        if not self.schedule.time_limit_seconds:
            return None
        remaining_seconds = self.schedule.time_limit_seconds * (1 - self.state.time_fraction)
        # A run pays for start-up once. Otherwise resuming would use up the time that is left.
        start_time = time.monotonic() if self._continues_time_limit else self._start_time
        return start_time + remaining_seconds - _SHUTDOWN_SECONDS

    def _advance_time_fraction(self, previous_time: float, now: float) -> None:
        """Move `time_fraction` towards 1, at the rate that leaves just time for the final save."""
        if self._deadline is None:
            return
        training_end_time = self._deadline - _FINAL_SAVE_MARGIN * self._save_seconds
        available_seconds = training_end_time - previous_time
        used_fraction = (now - previous_time) / available_seconds if available_seconds > 0 else 1.0
        time_fraction = self.state.time_fraction
        self.state.time_fraction = min(1.0, time_fraction + (1 - time_fraction) * used_fraction)

    def _is_short_of_time(self, now: float) -> bool:
        """Whether to postpone an evaluation that is due. The first one is never postponed."""
        if self._deadline is None or not self.state.history:
            return False
        training_seconds = min(now - self._last_save_time, self._deadline - now)
        return training_seconds < _MIN_TRAINING_TO_SAVE_RATIO * self._save_seconds

    def _count_due_evaluations(self) -> int:
        return int(self.progress * self.schedule.evaluation_count + _EPSILON)

    def _get_elapsed_seconds(self) -> float:
        return self._seconds_before_resume + time.monotonic() - self._start_time

    def _run_validation(self) -> EvaluationEvent:
        """Evaluate the model, update the history and the early stopping state, and save."""
        state = self.state
        save_start_time = time.monotonic()
        snapshot = self._create_snapshot()
        valid_loss = snapshot.metrics.get("valid_loss")  # None without validation data
        if valid_loss is not None:
            self._raise_if_diverged(valid_loss)

        is_best = valid_loss is None or state.best_loss is None or valid_loss < state.best_loss
        if is_best:
            state.best_loss = valid_loss
            state.evaluations_since_best = 0
        else:
            state.evaluations_since_best += 1
        state.evaluation_index = self._count_due_evaluations()
        stops_early = state.evaluations_since_best == self.schedule.early_stopping_patience
        state.is_finished = self.progress == 1 or stops_early

        sums = state.metric_sums
        record = {
            "step": state.step,
            "epoch": round(self.epoch, 3),
            "seconds": round(self._get_elapsed_seconds(), 2),
            "loss": sums.loss / sums.step_count,
            "accuracy": sums.accuracy / sums.step_count,
            **snapshot.metrics,
        }
        state.history.append(record)
        state.metric_sums = MetricSums()
        self._save(snapshot.checkpoint, is_best, save_start_time)
        return EvaluationEvent(record, is_best, snapshot.sample)

    def _save_between_evaluations(self) -> None:
        """Save without changing any state that the rest of the run depends on."""
        save_start_time = time.monotonic()
        snapshot = self._create_snapshot()
        is_best = not self.state.history  # until the first evaluation, there is no other model
        self._save(snapshot.checkpoint, is_best, save_start_time)

    def _create_snapshot(self) -> Snapshot:
        # Steps, validation and saving run in different threads or allocate different sizes, so they
        # do not reuse one another's memory. Releasing it lowers a large run's peak by 100 MB.
        release_freed_memory()
        snapshot = self.task.create_snapshot(self._train_step.network.get_numpy_weights())
        release_freed_memory()
        return snapshot

    def _save(self, model: Checkpoint, is_best: bool, save_start_time: float) -> None:
        self.state.elapsed_seconds = self._get_elapsed_seconds()
        training_record = TrainingRecord(
            position=TRAINER_STATE_SCHEMA.serialize(self.state),
            schedule=SCHEDULE_SCHEMA.serialize(self.schedule),
            task=self.task.resume_state,
        )
        last = Checkpoint(
            kind=model.kind,
            header=model.header | {TRAINING_KEY: training_record},
            tensors=model.tensors | self._train_step.get_state(),
        )
        self.run_directory.save(self.state.history, best=model if is_best else None, last=last)
        self._last_save_time = time.monotonic()
        self._save_seconds = self._last_save_time - save_start_time


def _has_time_limit(checkpoint: Checkpoint | None, schedule: Schedule) -> bool:
    """Whether `checkpoint` was saved with the time limit of `schedule`."""
    if checkpoint is None:
        return False
    record = checkpoint.header[TRAINING_KEY]["schedule"]
    saved_schedule = SCHEDULE_SCHEMA.deserialize(Schedule, record)
    return saved_schedule.time_limit_seconds == schedule.time_limit_seconds


class _ThroughputMeter:
    """Measures the speed of training since its creation, when `initial_progress` had been made."""

    def __init__(self, initial_progress: float) -> None:
        self._start_time = time.monotonic()
        self._initial_progress = initial_progress
        self._unit_count = 0

    def update(self, unit_count: int, progress: float) -> tuple[float, float | None]:
        """Count a step. Return the units per second, and an estimate of the remaining seconds."""
        self._unit_count += unit_count
        elapsed_seconds = time.monotonic() - self._start_time
        throughput = self._unit_count / max(elapsed_seconds, _EPSILON)
        progress_made = progress - self._initial_progress
        if not progress_made:
            return throughput, None
        return throughput, elapsed_seconds / progress_made * (1 - progress)
