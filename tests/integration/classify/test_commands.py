"""`textgen classify train`, `predict`, `eval` and `compare`."""

import csv
import io
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import textgen
from tests.integration.classify.datasets import (
    REVIEWS,
    REVIEWS_PATH,
    build_fraud_data,
    build_theme_rows,
    write_theme_csv,
)
from tests.support.files import build_csv, build_workbook, parse_json_lines, write_file

TEXT_WITH_MARKUP = "[b] was rude\x1b[2J"
COMPARE_FOLDS_COMMAND = ["classify", "compare", REVIEWS_PATH, "--arch", "nb", "--folds", 3]


@pytest.fixture
def invoke_predict(invoke_cli, review_classifier):
    return partial(invoke_cli, "classify", "predict", "--model", review_classifier.path)


@pytest.fixture(scope="module")
def theme_model_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("themes")
    return textgen.classify.train(write_theme_csv(directory / "a.csv"), out=directory / "run").path


@pytest.fixture
def invoke_eval(invoke_cli, theme_model_path):
    return partial(invoke_cli, "classify", "eval", "--model", theme_model_path)


@pytest.fixture
def evaluation_path():
    """Two errors: one on a known label, and one on a label that the model lacks."""
    return write_file(
        "b.csv", "text,label\nwave,SEA\nsail,sea\ncow hay,sea\nbarn,farm\ntram,moon\n"
    )


def parse_csv(text):
    return list(csv.reader(io.StringIO(text)))


# train


def test_train_rejects_a_single_class(invoke_cli):
    path = write_file("a.csv", "text,label\na b,x\nc d,X\n")
    invoke_cli("classify", "train", path, error="two or more")


def test_train_rejects_an_option_of_another_architecture(invoke_cli):
    invoke_cli("classify", "train", write_theme_csv(), "--epochs", 3, error="does not apply")


def test_train_reports_the_columns_and_a_small_class_without_parsing_markup(invoke_cli):
    rows = [*build_theme_rows(), ("moon star", "[bold]sky[/x]")]
    result = invoke_cli("classify", "train", write_file("a.csv", build_csv(rows)))
    assert "labels from column label" in result.stderr
    assert "[bold]sky[/x] (1)" in result.stderr
    assert "[bold]sky[/x]" in result.stdout


def test_train_explains_its_scores_and_saves_the_name_of_its_source(invoke_cli):
    output = invoke_cli("classify", "train", write_theme_csv().absolute(), "--arch", "nb").stdout
    assert "held-out examples   recall" in output
    assert "of every 100" in output
    assert textgen.list_models()[0].source == write_theme_csv().name


def test_predict_aligns_the_text_with_its_heading(invoke_predict):
    heading, row = invoke_predict("great").stdout.splitlines()
    assert heading.split() == ["label", "probability", "text"]
    assert heading.index("text") == row.index("great")


def test_train_and_eval_report_a_class_that_is_never_predicted(invoke_cli):
    data = build_fraud_data(500, seed=0)
    path = write_file("a.csv", build_csv(zip(data["texts"], data["labels"], strict=True)))
    train_output = invoke_cli("classify", "train", path, "--arch", "nb").stdout
    assert "The model never predicted fraud." in train_output
    assert "no better than that baseline" in train_output
    assert "The model never predicted fraud." in invoke_cli("classify", "eval", path).stderr


# predict


def test_predict_ignores_a_trailing_newline(invoke_predict):
    plain, with_newline = parse_json_lines(invoke_predict("great", "great\n", "--json").stdout)
    assert plain["probabilities"] == with_newline["probabilities"]


def test_predicted_probabilities_sum_to_one(invoke_predict):
    (prediction,) = parse_json_lines(invoke_predict("great", "--json").stdout)
    assert sum(prediction["probabilities"].values()) == pytest.approx(1)


def test_predict_warns_only_about_texts_without_known_words(invoke_predict):
    output = invoke_predict("great", " ", "zzqx qqzx.", "--json").stdout
    known, empty, unknown = parse_json_lines(output)
    assert "warning" not in known
    assert empty["warning"] == "empty text"
    assert unknown["warning"] == "no known word"


def test_predict_prints_a_header_and_a_line_for_each_row(invoke_predict):
    assert len(invoke_predict("--file", REVIEWS_PATH).stdout.splitlines()) == 401


def test_csv_output_keeps_every_input_row_and_column(invoke_predict):
    rows = [["7", "north", "Lovely and friendly", "x"], ["8", "", "", ""], ["9", "a,b", "Rude", ""]]
    path = write_file("a.csv", build_csv(rows, ("", "shop", "text", "label")))
    header, *output_rows = parse_csv(invoke_predict("--file", path, "--csv").stdout)
    assert header[:5] == ["", "shop", "text", "label (given)", "label"]
    assert [row[:4] for row in output_rows] == rows
    assert output_rows[0][4] == "positive"


def test_predict_takes_a_delimiter_and_returns_it(invoke_predict):
    path = write_file("a.dat", "id^text\n1^Lovely and friendly\n")
    output = invoke_predict("--file", path, "--delimiter", "^", "--csv").stdout
    assert output.splitlines()[1].startswith("1^Lovely and friendly^positive^")


def test_eval_takes_a_sheet(invoke_cli, review_classifier):
    rows = [("text", "label"), ("Lovely and friendly", "positive"), ("Rude", "negative")]
    path = write_file("a.xlsx", build_workbook({"Old": rows * 3, "New": rows}))
    result = invoke_cli(
        "classify", "eval", path, "--sheet", "New", "--model", review_classifier.path
    )
    assert "of 2 examples" in result.stdout


def test_csv_output_escapes_formulas_and_control_characters(invoke_predict):
    path = write_file("a.txt", '=1+1\n\n@a, "b"\n\x1b[2J')
    rows = parse_csv(invoke_predict("--file", path, "--csv").stdout)
    assert [row[0] for row in rows] == ["text", "'=1+1", "", '\'@a, "b"', "\\x1b[2J"]


@pytest.mark.parametrize(("factor", "expected_label"), [(0.99, "positive"), (1.01, "negative")])
def test_threshold_applies_to_the_second_label(
    invoke_predict, review_classifier, factor, expected_label
):
    probability = review_classifier.predict("rude and slow").probabilities["positive"]
    output = invoke_predict("rude and slow", "--json", "--threshold", factor * probability).stdout
    assert parse_json_lines(output)[0]["label"] == expected_label


def test_positive_selects_the_label_of_the_threshold_in_any_case(invoke_predict):
    result = invoke_predict("rude and slow", "--json", "--threshold", 1, "--positive", "Negative")
    assert parse_json_lines(result.stdout)[0]["label"] == "positive"


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        (["--threshold", 2], "between 0 and 1"),
        (["--threshold", 0.5, "--positive", "so-so"], "one of negative, positive"),
        (["--positive", "negative"], "--positive requires --threshold"),
    ],
)
def test_predict_rejects_an_invalid_threshold(invoke_predict, flags, error):
    invoke_predict("rude and slow", *flags, error=error)


def test_a_json_explanation_starts_with_the_largest_attribution(invoke_predict):
    (prediction,) = parse_json_lines(invoke_predict(TEXT_WITH_MARKUP, "--explain", "--json").stdout)
    assert prediction["explanation"][0]["word"] == "rude"


def test_a_csv_explanation_starts_with_the_largest_attribution(invoke_predict):
    output = invoke_predict(TEXT_WITH_MARKUP, "--explain", "--csv").stdout
    (row,) = csv.DictReader(io.StringIO(output))
    assert row["explanation"].startswith("rude +")


def test_an_explanation_prints_markup_and_control_characters_literally(invoke_predict):
    assert "[b] was rude\\x1b[2J\n" in invoke_predict(TEXT_WITH_MARKUP, "--explain").stdout


def test_an_explanation_shows_a_supporting_word_in_green(invoke_predict, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "32mrude\x1b[0m" in invoke_predict(TEXT_WITH_MARKUP, "--explain").stdout


# eval


def test_eval_computes_the_metrics(invoke_eval, evaluation_path):
    (result,) = parse_json_lines(invoke_eval(evaluation_path, "--json").stdout)
    assert result["confusion"] == [[1, 0, 0, 0], [1, 2, 0, 0], [0, 0, 0, 0], [0, 0, 1, 0]]
    assert result["accuracy"] == pytest.approx(3 / 5)
    assert result["precision"] == pytest.approx(3.5 / 5)
    assert result["recall"] == pytest.approx(3 / 5)
    assert result["f1"] == pytest.approx((2 / 3 + 3 * 0.8) / 5)


def test_most_wrong_limits_the_number_of_mistakes(invoke_eval, evaluation_path):
    (result,) = parse_json_lines(invoke_eval(evaluation_path, "--json", "--most-wrong", 1).stdout)
    assert len(result["most_wrong"]) == 1


def test_eval_prints_the_mistakes(invoke_eval, evaluation_path):
    assert "cow hay" in invoke_eval(evaluation_path).stdout


def test_eval_rejects_data_with_unrelated_labels(invoke_eval):
    invoke_eval(REVIEWS_PATH, error="not the model's")


def test_eval_reads_the_columns_that_training_read(invoke_cli):
    rows = [
        (f"a long preamble to row {index}", text, label)
        for index, (text, label) in enumerate(build_theme_rows())
    ]
    path = write_file("a.csv", build_csv([*rows, ("a", "", "sea")], ("text", "body", "kind")))
    invoke_cli("classify", "train", path, "--text-column", "body")
    result = invoke_cli("classify", "eval", path, "--json")
    assert parse_json_lines(result.stdout)[0]["accuracy"] > 0.95
    assert "column body" in result.stderr
    assert "1 row with no text" in result.stderr


def test_the_confusion_plot_does_not_parse_labels_as_math(invoke_cli):
    path = write_file("a.csv", build_csv(REVIEWS.replace("positive", "$\\good$").to_numpy()))
    invoke_cli("classify", "train", path, "--arch", "nb")
    invoke_cli("classify", "eval", path, "--plot", "a.svg")
    assert "<!-- $\\good$ -->" in Path("a.svg").read_text()


def test_eval_does_not_replace_a_plot_by_default(invoke_eval, evaluation_path):
    invoke_eval(evaluation_path, "--plot", write_file("a.svg", "<svg/>"), error="--overwrite")


def test_plot_draws_the_confusion_matrix_of_a_model_without_curves(invoke_cli):
    invoke_cli("classify", "train", write_theme_csv("a.csv"), "--arch", "nb")
    assert textgen.plot(textgen.load()) == Path("checkpoints/a/confusion.png")


# compare


def test_compare_scores_each_architecture_and_saves_no_model(invoke_cli):
    flags = ["--arch", "nb", "--arch", "pool", "--epochs", 15, "--json"]
    results = parse_json_lines(invoke_cli("classify", "compare", write_theme_csv(), *flags).stdout)
    assert [result["arch"] for result in results] == ["nb", "pool"]
    assert min(result["evaluation"]["accuracy"] for result in results) > 0.9
    assert not Path("checkpoints").exists()


def test_compare_pools_the_folds(invoke_cli):
    (result,) = parse_json_lines(invoke_cli(*COMPARE_FOLDS_COMMAND, "--json").stdout)
    accuracies = result["folds"]["accuracy"]
    assert len(set(accuracies)) == 3
    assert 395 < result["evaluation"]["examples"] <= 400
    assert result["spread"]["accuracy"] == pytest.approx(np.std(accuracies, ddof=1))
    assert result["evaluation"]["accuracy"] == pytest.approx(np.mean(accuracies), abs=0.005)


def test_compare_prints_the_standard_deviation_of_the_folds(invoke_cli):
    assert " ± " in invoke_cli(*COMPARE_FOLDS_COMMAND).stdout


def test_compare_rejects_folds_with_a_test_set(invoke_cli):
    invoke_cli(*COMPARE_FOLDS_COMMAND, "--test", REVIEWS_PATH, error="cannot be combined")


# other commands, given a classifier


def test_info_lists_the_strongest_words(invoke_cli, review_classifier):
    (info,) = parse_json_lines(invoke_cli("info", review_classifier.path, "--json").stdout)
    assert "dirty" in info["strongest_words"]["negative"]
    assert (
        info["strongest_words"]["positive"][0] in invoke_cli("info", review_classifier.path).stdout
    )


def test_generate_rejects_a_classifier(invoke_cli, theme_model_path):
    invoke_cli("generate", "--model", theme_model_path, error="is a classifier")


def test_embeddings_rejects_a_linear_classifier(invoke_cli):
    textgen.classify.train(write_theme_csv())
    invoke_cli("embeddings", "near", "cow", error="no embeddings")
