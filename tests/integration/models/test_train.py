"""Training a generator from start to finish."""

import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import textgen
from tests.support.files import (
    CORPORA_DIRECTORY,
    VERSE_TEXT,
    build_csv,
    parse_json_lines,
    write_file,
)
from tests.support.weights import read_tensor_bytes
from tests.support.words import list_word_ngrams
from textgen.models.training.task import GeneratorTask
from textgen.text.vocabulary import REDACTION_MARK

SMALL_RUN_FLAGS = ("--units", 16, "--epochs", 2)


class TestTwoLineText:
    """Two runs on a tiny file, whose name and text contain Rich markup and a terminal escape."""

    @pytest.fixture(scope="class")
    @classmethod
    def runs(cls, invoke_cli_in, tmp_path_factory):
        directory = tmp_path_factory.mktemp("two_lines")
        text = "the [bold]x[/nope] \x1b[31m cat\nthe dog\n"
        corpus_path = write_file(directory / "[bold]x[nope].txt", text)
        first_result = invoke_cli_in(directory, "train", corpus_path, *SMALL_RUN_FLAGS)
        first_directory = directory / "checkpoints" / "[bold]x[nope]"
        first_tensors = read_tensor_bytes(first_directory)
        other_flags = ("--cell", "gru", "--layers", 2, "--forward-only")
        invoke_cli_in(directory, "train", corpus_path, *other_flags, *SMALL_RUN_FLAGS)
        return SimpleNamespace(
            directory=directory,
            corpus_path=corpus_path,
            first_result=first_result,
            first_directory=first_directory,
            first_tensors=first_tensors,
        )

    def test_missing_validation_split_is_reported(self, runs):
        assert "too short for a validation split" in runs.first_result.stderr

    def test_run_directory_is_printed_verbatim(self, runs):
        assert "checkpoints/[bold]x[nope]" in runs.first_result.stdout

    def test_existing_run_directory_is_rejected(self, invoke_cli, runs):
        arguments = ("train", runs.corpus_path, "--out", runs.first_directory)
        invoke_cli(*arguments, error="--resume, replace it with --overwrite")
        assert read_tensor_bytes(runs.first_directory) == runs.first_tensors

    def test_second_run_keeps_the_first(self, runs):
        assert read_tensor_bytes(runs.first_directory) == runs.first_tensors

    def test_newest_run_is_the_default_model(self, invoke_cli_in, runs):
        (info,) = parse_json_lines(invoke_cli_in(runs.directory, "info", "--json").stdout)
        assert info["cell"] == "gru"

    def test_generated_text_has_control_characters_escaped(self, invoke_cli_in, runs):
        output = invoke_cli_in(runs.directory, "generate", "[bold]\x1b[2J").stdout
        assert output.startswith("[bold]\\x1b[2J")
        assert "\x1b" not in output


def test_chinese_is_modelled_by_character():
    line = "小猫在窗边睡觉。\n"
    model = textgen.train(write_file("cat.txt", line * 200), units=16, epochs=2)
    assert model.profile.level == "char"
    assert set(model.generate("小")) <= set(line)


class TestRepeatedLineBetweenBlankLines:
    @pytest.fixture(scope="class")
    @classmethod
    def run(cls, invoke_cli_in, tmp_path_factory):
        directory = tmp_path_factory.mktemp("repeated_line")
        corpus_path = write_file(directory / "hi.txt", "hi there\n\n\n\n" * 200)
        result = invoke_cli_in(directory, "train", corpus_path, "--out", "run", *SMALL_RUN_FLAGS)
        return SimpleNamespace(stdout=result.stdout, model=textgen.load(directory / "run"))

    def test_overlap_with_validation_is_reported(self, run):
        assert "also occurs in training" in run.stdout

    def test_score_is_explained(self, run):
        assert "equally likely ones" in run.stdout

    def test_model_records_the_name_of_its_source(self, run):
        assert run.model.info()["source"] == "hi.txt"

    def test_no_sample_is_blank(self, run):
        assert all(sample.text.strip() for sample in run.model.samples(n=50, length=3))


@pytest.mark.parametrize(("no_repeat", "expects_repeats"), [(0, True), (4, False)])
def test_no_repeat_prevents_a_loop(train_cached, no_repeat, expects_repeats):
    model = train_cached("loop", "the end of the end of the road.\n" * 200, units=16, epochs=3)
    text = model.generate(
        temperature=0.1, plain=True, no_repeat=no_repeat, allow_copies=True, length=40
    )
    ngrams = list_word_ngrams(text, 4)
    assert (len(set(ngrams)) < len(ngrams)) == expects_repeats


class TestOverfittedModel:
    POEM = "".join([line for line in VERSE_TEXT.splitlines(keepends=True) if line.strip()][:20])

    @pytest.fixture(scope="class")
    @classmethod
    def model_flags(cls, train_cached):
        return "--model", train_cached("overfitted", cls.POEM, epochs=150, dropout=0).path

    def find_copies(self, text):
        return set(list_word_ngrams(text, 8)) & set(list_word_ngrams(self.POEM, 8))

    def test_plain_samples_avoid_copies_with_a_warning(self, invoke_cli, model_flags):
        result = invoke_cli("generate", *model_flags, "-n", 30, "--json", "--plain")
        for sample in parse_json_lines(result.stdout):
            assert not self.find_copies(sample["text"])
        assert "--allow-copies" in result.stderr

    def test_search_avoids_copies(self, invoke_cli, model_flags):
        assert not self.find_copies(invoke_cli("generate", *model_flags).stdout)

    def test_allow_copies_disables_the_guard(self, invoke_cli, model_flags):
        result = invoke_cli("generate", *model_flags, "-n", 5, "--allow-copies", "--plain")
        assert self.find_copies(result.stdout)


WORDS_BY_LABEL = {"Sea": ["wave", "sail", "tide", "gull"], "Farm": ["cow", "hay", "barn", "plough"]}


class TestLabelledTable:
    @pytest.fixture(scope="class")
    @classmethod
    def model(cls, tmp_path_factory):
        rng = np.random.default_rng(0)
        rows = [
            (" ".join(rng.choice(words, 6)), label)
            for label, words in WORDS_BY_LABEL.items()
            for _ in range(150)
        ]
        directory = tmp_path_factory.mktemp("labelled")
        table_path = write_file(directory / "a.csv", build_csv(rows))
        return textgen.train(table_path, out=directory / "run", units=16, epochs=8)

    @pytest.mark.parametrize("label", WORDS_BY_LABEL)
    def test_samples_use_the_words_of_their_label(self, model, label):
        samples = model.samples(n=20, label=label.lower(), repetition_penalty=1, random_seed=0)
        words = [word for sample in samples for word in sample.text.split()]
        assert np.mean([word in WORDS_BY_LABEL[label] for word in words]) > 0.85

    def test_error_for_an_unknown_label_lists_the_labels(self, model):
        with pytest.raises(textgen.TextgenError, match="Farm, Sea"):
            model.generate(label="town")


class TestDataInMemory:
    @pytest.fixture(scope="class")
    @classmethod
    def reviews(cls):
        frame = pd.read_csv(CORPORA_DIRECTORY / "reviews.csv")
        return frame.assign(label=(frame["label"] == "positive").astype(int))

    @pytest.fixture(scope="class")
    @classmethod
    def run(cls, reviews, tmp_path_factory):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(tmp_path_factory.mktemp("in_memory"))
            trained = textgen.train(
                texts=reviews["text"].tolist(),
                labels=reviews["label"].tolist(),
                epochs=1,
                units=16,
                embedding_size=12,
            )
            reloaded = textgen.load(trained.save("mine.safetensors"))
        return SimpleNamespace(directory=trained.path.parent, model=reloaded)

    def test_run_directory_has_a_default_name(self, run):
        assert run.directory == Path("checkpoints/texts")

    def test_embedding_has_the_requested_size(self, run):
        assert run.model.embedding.shape[1] == 12

    def test_labels_keep_their_type(self, run):
        assert run.model.labels == [0, 1]
        assert next(run.model.samples(label=1, plain=True)).label == 1

    def test_saved_file_includes_the_history(self, run):
        assert run.model.history[-1]["epoch"] == 1

    def test_lists_and_a_frame_evaluate_equally(self, run, reviews):
        from_lists = run.model.evaluate(
            texts=reviews["text"].tolist(), labels=reviews["label"].tolist()
        )
        assert from_lists.loss == run.model.evaluate(reviews).loss


class TestFineTuning:
    @pytest.fixture(scope="class")
    @classmethod
    def runs(cls, train_cached, tmp_path_factory):
        initial = train_cached("initial", VERSE_TEXT[:6000], level="subword", units=16, epochs=2)
        initial_bytes = initial.path.read_bytes()
        directory = tmp_path_factory.mktemp("fine_tuning")
        corpus_path = write_file(directory / "b.txt", "кошка спит у окна\nthe sea\n" * 40)
        fine_tuned = textgen.train(corpus_path, init=initial.path, out=directory / "run", epochs=3)
        return SimpleNamespace(
            initial=initial,
            initial_bytes=initial_bytes,
            corpus_path=corpus_path,
            fine_tuned=fine_tuned,
        )

    def test_existing_tokens_keep_their_ids(self, runs):
        initial_tokens = runs.initial.vocabulary.tokens
        assert runs.fine_tuned.vocabulary.tokens[: len(initial_tokens)] == initial_tokens

    def test_new_tokens_can_be_generated(self, runs):
        assert "кошка" in runs.fine_tuned.generate(include="кошка", allow_copies=True, length=30)

    def test_initial_model_is_unchanged(self, runs):
        assert runs.initial.path.read_bytes() == runs.initial_bytes

    def test_architecture_cannot_change(self, invoke_cli, runs):
        arguments = ("train", runs.corpus_path, "--init", runs.initial.path, "--units", 32)
        invoke_cli(*arguments, error="Omit --units")


class TestResuming:
    TEXT = VERSE_TEXT[:6000]

    @pytest.fixture(scope="class")
    @classmethod
    def run_directory(cls, train_cached):
        return train_cached("resumed", cls.TEXT, units=16, epochs=2).path.parent

    def test_diverging_run_stops_and_keeps_its_best_model(self, invoke_cli, run_directory):
        best_tensors = read_tensor_bytes(run_directory, "best")
        arguments = ("train", write_file("a.txt", self.TEXT), "--out", run_directory, "--resume")
        invoke_cli(*arguments, "--epochs", 6, "--learning-rate", 1000, error="diverged")
        assert read_tensor_bytes(run_directory, "best") == best_tensors

    def test_changed_text_is_rejected(self, invoke_cli, run_directory):
        corpus_path = write_file("a.txt", VERSE_TEXT[:6001] + "more")
        invoke_cli("train", corpus_path, "--out", run_directory, "--resume", error="--init")


class TestRedaction:
    @pytest.fixture(scope="class", params=["word", "subword", "char"])
    @classmethod
    def run(cls, request, invoke_cli_in, tmp_path_factory):
        directory = tmp_path_factory.mktemp("redaction")
        text = VERSE_TEXT[:3000] + "write to wren@example.org, or to me\n" * 40
        corpus_path = write_file(directory / "a.txt", text)
        flags = ("--level", request.param, "--out", "run", *SMALL_RUN_FLAGS)
        result = invoke_cli_in(directory, "train", corpus_path, *flags)
        model = textgen.load(directory / "run")
        return SimpleNamespace(corpus_path=corpus_path, stderr=result.stderr, model=model)

    def test_training_reports_the_redaction(self, run):
        assert "Masked 40 e-mail addresses" in run.stderr

    def test_vocabulary_has_neither_the_address_nor_the_mark(self, run):
        assert not {REDACTION_MARK, "@"} & set("".join(run.model.vocabulary.tokens))

    def test_mark_is_not_generated(self, run):
        text = run.model.generate("write to", temperature=2, allow_copies=True)
        assert REDACTION_MARK not in text

    def test_evaluation_redacts_too(self, invoke_cli, run):
        assert "Masked 40" in invoke_cli("eval", run.corpus_path, "--model", run.model.path).stderr


@pytest.mark.parametrize(
    ("flags", "expected_error"),
    [
        (("--units", 1_000_000), "between 1 and 4,096"),
        (("--units", 4096, "--layers", 8), "the limit"),
        (("--pretokenized", "--level", "char"), "uses word-level tokens"),
    ],
)
def test_invalid_options_are_rejected(invoke_cli, flags, expected_error):
    invoke_cli("train", write_file("a.txt", VERSE_TEXT[:2000]), *flags, error=expected_error)


def test_missing_gpu_is_reported(invoke_cli, cpu):
    if cpu.has_unused_gpu:
        pytest.skip("This machine has a GPU.")
    corpus_path = write_file("a.txt", VERSE_TEXT[:2000])
    invoke_cli("train", corpus_path, "--device", "gpu", error="no GPU")


@pytest.mark.usefixtures("cpu")  # so that importing Keras does not count towards the time limit
def test_slow_evaluations_do_not_consume_a_timed_run(monkeypatch):
    create_snapshot = GeneratorTask.create_snapshot

    def create_snapshot_slowly(task, weights):
        time.sleep(1)
        return create_snapshot(task, weights)

    monkeypatch.setattr(GeneratorTask, "create_snapshot", create_snapshot_slowly)
    model = textgen.train(write_file("a.txt", VERSE_TEXT[:9000]), units=16, time=8, epochs=100_000)
    assert len(model.history) <= 3  # the schedule has 40 evaluations
