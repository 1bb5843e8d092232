"""Format 2 files give their recorded results and resume, and new files have the same keys.

See tests/fixtures/format2/write_fixtures.py. Never regenerate a fixture to make a test pass.
"""

import json
import pickle
from contextlib import chdir
from pathlib import Path

import pytest
import safetensors

import textgen
from tests.fixtures.format2.write_fixtures import PROMPT, SAMPLE_TEXT, compute_results, resume_run
from tests.support.files import FORMAT_2_DIRECTORY
from tests.support.weights import read_history

EXPECTED = json.loads((FORMAT_2_DIRECTORY / "expected.json").read_text("utf-8"))
FLOAT32_TOLERANCE = 1e-4
RESUMED_LOSS_TOLERANCE = 1e-3
# These models run pretrained weights in 8 bits, and that rounding depends on the CPU.
INT8_MODEL_NAMES = {"base", "exported_base", "encoder"}
INT8_TOLERANCE = 0.03
# The optional keys and tensors that were added after the fixtures were written.
ADDED_KEYS = {
    "report.accuracy_interval",
    "report.source",
    "training.task.options.keep_private",
    "training_fingerprints",
    "training.task.options.delimiter",
    "training.task.options.sheet",
    "training.task.source_checksum",
}


def list_recorded_names(result_key):
    return [name for name, results in EXPECTED["models"].items() if result_key in results]


def get_tolerance(name):
    return INT8_TOLERANCE if name in INT8_MODEL_NAMES else FLOAT32_TOLERANCE


def read_file(path):
    """Return a model file's header and its tensors' bytes, without using the product's reader."""
    with safetensors.safe_open(path, framework="numpy") as file:
        tensor_names = file.keys()
        tensors = {name: file.get_tensor(name).tobytes() for name in tensor_names}
        return json.loads(file.metadata()["textgen"]), tensors


def list_nested_keys(value, prefix=""):
    """Return the path of each key in `value`, in order. A list is represented by its first item."""
    if isinstance(value, list) and value:
        return list_nested_keys(value[0], prefix)
    if not isinstance(value, dict):
        return []
    paths = []
    for key, child in value.items():
        paths += [f"{prefix}{key}", *list_nested_keys(child, f"{prefix}{key}.")]
    return paths


def list_saved_keys(path):
    """Return the header keys and the tensor names of the file at `path`, except `ADDED_KEYS`."""
    header, tensors = read_file(path)
    return [key for key in list_nested_keys(header) + sorted(tensors) if key not in ADDED_KEYS]


@pytest.fixture(scope="module")
def results_by_name():
    with chdir(FORMAT_2_DIRECTORY):  # the base is pinned by a relative path
        return {
            name: compute_results(textgen.load(f"{name}.safetensors"))
            for name in EXPECTED["models"]
        }


@pytest.fixture(scope="module", params=EXPECTED["runs"])
def finished_run_directory(request, tmp_path_factory):
    """The directory of an unfinished run that was resumed to its end. It is named after the run."""
    name = request.param
    run = EXPECTED["runs"][name]
    run_directory = tmp_path_factory.mktemp("runs") / name
    with chdir(FORMAT_2_DIRECTORY):
        resume_run(run["kind"], run["data"], f"runs/{name}.last.safetensors", run_directory)
    return run_directory


@pytest.mark.parametrize("name", list_recorded_names("info"))
def test_model_gives_the_recorded_info(results_by_name, name):
    assert results_by_name[name]["info"] == EXPECTED["models"][name]["info"]


@pytest.mark.parametrize("name", list_recorded_names("evaluation"))
def test_generator_gives_the_recorded_evaluation(results_by_name, name):
    expected_scores = EXPECTED["models"][name]["evaluation"]
    scores = results_by_name[name]["evaluation"]
    assert scores == pytest.approx(expected_scores, abs=get_tolerance(name))


@pytest.mark.parametrize("name", list_recorded_names("next_tokens"))
def test_generator_gives_the_recorded_next_token_probabilities(name, monkeypatch):
    monkeypatch.chdir(FORMAT_2_DIRECTORY)
    expected_probabilities = EXPECTED["models"][name]["next_tokens"]
    # More tokens than were recorded, since rounding may reorder two with similar probabilities.
    top_probabilities = dict(textgen.load(f"{name}.safetensors").next_tokens(PROMPT, 20))
    probabilities = {token: top_probabilities[token] for token in expected_probabilities}
    relative_tolerance = 3 * get_tolerance(name)
    assert probabilities == pytest.approx(expected_probabilities, rel=relative_tolerance)


@pytest.mark.parametrize("name", sorted({*list_recorded_names("samples")} - INT8_MODEL_NAMES))
def test_generator_gives_the_recorded_samples(results_by_name, name):
    assert results_by_name[name]["samples"] == EXPECTED["models"][name]["samples"]


@pytest.mark.parametrize("name", list_recorded_names("probabilities"))
def test_classifier_gives_the_recorded_prediction(results_by_name, name):
    expected = EXPECTED["models"][name]
    results = results_by_name[name]
    tolerance = get_tolerance(name)
    assert results["probabilities"] == pytest.approx(expected["probabilities"], abs=tolerance)
    assert results["label"] == expected["label"]


def test_pickled_classifier_gives_the_recorded_probabilities():
    model = pickle.loads((FORMAT_2_DIRECTORY / "nb.pickle").read_bytes())
    expected = pytest.approx(EXPECTED["models"]["nb"]["probabilities"], abs=FLOAT32_TOLERANCE)
    assert model.predict(SAMPLE_TEXT).probabilities == expected


def test_pickled_estimator_gives_the_recorded_probabilities():
    estimator = pickle.loads((FORMAT_2_DIRECTORY / "estimator.pickle").read_bytes())
    expected = pytest.approx(EXPECTED["estimator"]["probabilities"], abs=FLOAT32_TOLERANCE)
    assert estimator.predict_proba([SAMPLE_TEXT])[0].tolist() == expected


def test_run_resumes_to_the_recorded_scores(finished_run_directory):
    name = finished_run_directory.name
    expected_scores = EXPECTED["runs"][name]["scores"]
    final_record = read_history(finished_run_directory)[-1]
    scores = {key: final_record[key] for key in expected_scores}
    tolerance = max(get_tolerance(name), RESUMED_LOSS_TOLERANCE)
    assert scores == pytest.approx(expected_scores, abs=tolerance)


def test_resumed_run_saves_the_keys_of_its_fixture(finished_run_directory):
    fixture_path = FORMAT_2_DIRECTORY / "runs" / f"{finished_run_directory.name}.last.safetensors"
    saved_keys = list_saved_keys(finished_run_directory / "last.safetensors")
    assert saved_keys == list_saved_keys(fixture_path)


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_loading_and_saving_preserves_the_file_contents(name):
    fixture_path = FORMAT_2_DIRECTORY / f"{name}.safetensors"
    expected_header, expected_tensors = read_file(fixture_path)
    header, tensors = read_file(textgen.load(fixture_path).save(Path("copy")))
    assert header == expected_header | {"history": []}
    assert tensors == expected_tensors


def test_new_generator_has_the_keys_of_the_fixture(word_model):
    fixture_keys = list_saved_keys(FORMAT_2_DIRECTORY / "word.safetensors")
    assert list_saved_keys(word_model.path) == fixture_keys


def test_new_classifier_has_the_keys_of_the_fixture(review_classifier):
    fixture_keys = list_saved_keys(FORMAT_2_DIRECTORY / "linear.safetensors")
    assert list_saved_keys(review_classifier.path) == fixture_keys


def test_new_export_has_the_keys_of_the_fixture():
    model_path = FORMAT_2_DIRECTORY / "word.safetensors"
    export = textgen.export(model_path, out="exported", allow_reciting=True)
    fixture_keys = list_saved_keys(FORMAT_2_DIRECTORY / "exported_word.safetensors")
    assert list_saved_keys(export.path) == fixture_keys
