import json

import pytest

import textgen
from tests.support.files import FORMAT_2_DIRECTORY
from textgen.classify.options import ClassifyOptions
from textgen.options import get_option_specs
from textgen.storage.checkpoint import Checkpoint
from textgen.storage.schema import CLASSIFIER, GENERATOR
from textgen.storage.schema.training import (
    OPTIONS_SCHEMA_BY_KIND,
    SCHEDULE_SCHEMA,
    TRAINER_STATE_SCHEMA,
)
from textgen.training.schedule import Schedule
from textgen.training.trainer import MetricSums, TrainerState

OPTIONS_CLASS_BY_KIND = {GENERATOR: textgen.TrainOptions, CLASSIFIER: ClassifyOptions}
PATH_OPTIONS = {"out", "valid", "init", "base", "embeddings", "encoder"}
CHANGEABLE_OPTIONS = {
    "resume",
    "overwrite",
    "epochs",
    "time",
    "learning_rate",
    "device",
    "precision",
    "tensorboard",
}
SAVED_RUN_PATHS = sorted((FORMAT_2_DIRECTORY / "runs").rglob("*last.safetensors"))


@pytest.fixture(scope="module", params=SAVED_RUN_PATHS, ids=lambda path: path.name)
def checkpoint(request):
    return Checkpoint.read(request.param)


def test_trainer_state_round_trips(checkpoint):
    record = checkpoint.header["training"]["position"]
    state = TrainerState.from_record(record)
    assert json.dumps(TRAINER_STATE_SCHEMA.serialize(state)) == json.dumps(record)


def test_schedule_round_trips(checkpoint):
    record = checkpoint.header["training"]["schedule"]
    schedule = SCHEDULE_SCHEMA.deserialize(Schedule, record)
    assert json.dumps(SCHEDULE_SCHEMA.serialize(schedule)) == json.dumps(record)


def test_options_round_trip(checkpoint):
    record = checkpoint.header["training"]["task"]["options"]
    schema = OPTIONS_SCHEMA_BY_KIND[checkpoint.kind]
    options = schema.deserialize(OPTIONS_CLASS_BY_KIND[checkpoint.kind], record, resume=True)
    assert json.dumps(schema.serialize(options)) == json.dumps(record)


def test_metric_sums_are_saved_in_a_fixed_order():
    state = TrainerState.from_record({"sums": [7.5, 0.25, 3]})
    assert state.metric_sums == MetricSums(loss=7.5, accuracy=0.25, step_count=3)


@pytest.mark.parametrize("kind", OPTIONS_CLASS_BY_KIND)
def test_every_option_is_saved_unless_it_is_a_path_or_may_change(kind):
    option_names = set(get_option_specs(OPTIONS_CLASS_BY_KIND[kind]))
    saved_names = set(OPTIONS_SCHEMA_BY_KIND[kind].attribute_by_key.values())
    assert saved_names == option_names - PATH_OPTIONS - CHANGEABLE_OPTIONS
