"""The import paths, attributes, flags and JSON keys that the docs show. Users' scripts need them.

Adding to the interface breaks none of these tests. Removing or renaming does.
"""

import inspect
import pkgutil

import click
import pytest

import textgen
from tests.support.files import FORMAT_2_DIRECTORY, parse_json_lines
from textgen.cli import cli

GENERATOR_PATH = FORMAT_2_DIRECTORY / "word.safetensors"
CLASSIFIER_PATH = FORMAT_2_DIRECTORY / "nb.safetensors"
TEXT_PATH = FORMAT_2_DIRECTORY / "data" / "test-verse.txt"
TABLE_PATH = FORMAT_2_DIRECTORY / "data" / "reviews.csv"

NAMES_BY_MODULE = {
    "textgen": "Classifier Interrupted LanguageModel Sampling TextgenError TrainOptions "
    "classify corpus embeddings export load plot text train",
    "textgen.classify": "TextClassifier compare load train",
    "textgen.cli.progress": "display",
    "textgen.corpus": "one_hot prefix_sequences",
    "textgen.embeddings": "export near",
    "textgen.language.suggestions": "suggest",
    "textgen.text": "Standardiser Vectoriser hashed ngrams one_hot pad prefix_sequences read_text",
}
ATTRIBUTES_BY_MODEL_PATH = {
    GENERATOR_PATH: "encode evaluate generate history info keras next_tokens samples save stream",
    CLASSIFIER_PATH: "encode evaluate explain history info keras labels predict predict_all "
    "probabilities save strongest_words verdict",
}

TABLE_FLAGS = "--encoding --text-column --label-column"
CORPUS_FLAGS = f"{TABLE_FLAGS} --lines --pretokenized --raw --keep-private --no-labels"
STANDARDISER_FLAGS = (
    "--lower --keep-case --strip-punctuation --keep-punctuation --strip-html --keep-html "
    "--spell --stop-words --lemmatise --stem --language"
)
FITTING_FLAGS = (
    "--level --epochs --time --units --embedding-size --layers --dropout --batch-size "
    "--learning-rate --optimizer --device --precision --random-seed"
)
RUN_FLAGS = "--out --resume --overwrite --tensorboard --max-vocabulary"
CLASSIFIER_FLAGS = (
    f"{TABLE_FLAGS} {STANDARDISER_FLAGS} {FITTING_FLAGS} "
    "--arch --fraction --embeddings --train-embeddings --encoder"
)
SAMPLING_FLAGS = (
    "--form --rhyme --syllables --acrostic --include --ban --ends-with --label --effort --plain "
    "--temperature --top-k --top-p --min-p --no-repeat --repetition-penalty --familiarity "
    "--allow-copies --copy-length --random-seed"
)
LENGTH_FLAGS = "--length --num-lines --sentences --stop --min-chars --max-chars"
FLAGS_BY_COMMAND = {
    "read": f"{CORPUS_FLAGS} --json",
    "train": f"{CORPUS_FLAGS} {FITTING_FLAGS} {RUN_FLAGS} "
    "--base --valid --init --preset --forward-only --cell --window",
    "generate": f"{SAMPLING_FLAGS} {LENGTH_FLAGS} --beam --model -n --json",
    "write": f"{SAMPLING_FLAGS} --model --out",
    "serve": "--port --host --no-browser",
    "next": "--model --top --label --json",
    "eval": f"{TABLE_FLAGS} --model --json",
    "info": "--model --json",
    "export": "--model --out --overwrite --allow-reciting --json",
    "plot": "--out --overwrite",
    "classify train": f"{CLASSIFIER_FLAGS} {RUN_FLAGS} --max-length",
    "classify compare": f"{CLASSIFIER_FLAGS} --test --folds --json",
    "classify eval": f"{TABLE_FLAGS} --model --most-wrong --plot --overwrite --threshold "
    "--positive --json",
    "classify predict": "--file --model --explain --threshold --positive --encoding "
    "--text-column --json --csv",
    "embeddings export": "--model --out --overwrite",
    "embeddings near": "--model -n --json",
    "tokenize": f"{STANDARDISER_FLAGS} --level --max-words --oov-token --ngrams --hash --prefixes "
    "--pad --padding --truncating --pad-value --decode --matrix --encoding --json",
}
# These flags have no keyword: they select the model or the output, or negate another flag.
FLAGS_WITHOUT_KEYWORDS = {
    "--model",
    "--json",
    "-n",
    "--keep-case",
    "--keep-punctuation",
    "--keep-html",
}

# Each case holds a command's arguments, and the keys of the first object that `--json` prints.
JSON_CASES = {
    "read": (["read", TABLE_PATH], "text label"),
    "generate": (
        ["generate", "--plain", "--length", 5, "--model", GENERATOR_PATH],
        "text tokens log_probability ended",
    ),
    "generate by label": (
        ["generate", "--plain", "--model", FORMAT_2_DIRECTORY / "labelled.safetensors"],
        "label",
    ),
    "next": (["next", "And", "--model", GENERATOR_PATH], "text probability"),
    "eval": (
        ["eval", TEXT_PATH, "--model", GENERATOR_PATH],
        "tokens loss perplexity bits_per_char network_loss unknown_rate notes",
    ),
    "info": (["info", GENERATOR_PATH], "path format_version kind level vocabulary parameters"),
    "export": (
        ["export", "--model", GENERATOR_PATH, "--out", "exported", "--allow-reciting"],
        "path ngrams_kept ngrams_dropped loss_before loss_after recited vocabulary "
        "primer_tokens masked tokens_removed secrets_removed secrets_recited",
    ),
    "tokenize": (
        ["tokenize", TEXT_PATH, "--decode", "--matrix", "count"],
        "vocabulary word_counts document_counts sequences matrix texts",
    ),
    "classify predict": (
        ["classify", "predict", "zzz", "--explain", "--model", CLASSIFIER_PATH],
        "text label probabilities warning explanation",
    ),
    "classify eval": (
        ["classify", "eval", TABLE_PATH, "--model", CLASSIFIER_PATH],
        "examples accuracy precision recall f1 macro_f1 auc labels confusion per_class "
        "most_wrong notes",
    ),
    "classify compare": (
        ["classify", "compare", TABLE_PATH, "--arch", "nb", "--folds", 2],
        "arch evaluation train_seconds predict_seconds folds spread",
    ),
}


def list_flags(command_path):
    command = cli
    for name in command_path.split():
        command = command.get_command(click.Context(command), name)
    return {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}


@pytest.mark.parametrize(
    "dotted_name",
    [f"{module}:{name}" for module, names in NAMES_BY_MODULE.items() for name in names.split()],
)
def test_documented_name_can_be_imported(dotted_name):
    assert pkgutil.resolve_name(dotted_name) is not None


@pytest.mark.parametrize("model_path", ATTRIBUTES_BY_MODEL_PATH, ids=lambda path: path.stem)
def test_model_has_its_documented_attributes(model_path):
    expected_attributes = set(ATTRIBUTES_BY_MODEL_PATH[model_path].split())
    assert expected_attributes - set(dir(textgen.load(model_path))) == set()


@pytest.mark.parametrize("command_path", FLAGS_BY_COMMAND)
def test_command_has_its_documented_flags(command_path):
    expected_flags = set(FLAGS_BY_COMMAND[command_path].split())
    assert expected_flags - list_flags(command_path) == set()


@pytest.mark.parametrize(
    ("command_path", "function_name"),
    [
        ("train", "textgen:train"),
        ("generate", "textgen:LanguageModel.generate"),
        ("export", "textgen:export"),
        ("classify train", "textgen.classify:train"),
    ],
)
def test_flags_are_keywords_of_the_python_function(command_path, function_name):
    flags = set(FLAGS_BY_COMMAND[command_path].split()) - FLAGS_WITHOUT_KEYWORDS
    expected_keywords = {flag.removeprefix("--").replace("-", "_") for flag in flags}
    signature = inspect.signature(pkgutil.resolve_name(function_name))
    assert expected_keywords - set(signature.parameters) == set()


@pytest.mark.parametrize("case_name", JSON_CASES)
def test_json_output_has_its_documented_keys(invoke_cli, case_name):
    arguments, expected_keys = JSON_CASES[case_name]
    records = parse_json_lines(invoke_cli(*arguments, "--json").stdout)
    assert set(expected_keys.split()) - set(records[0]) == set()


def test_history_has_its_documented_keys(word_model):
    expected_keys = "step epoch seconds loss accuracy valid_loss valid_network_loss valid_accuracy"
    assert set(expected_keys.split()) - set(word_model.history[0]) == set()
