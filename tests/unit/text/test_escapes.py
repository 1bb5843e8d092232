import pytest

from textgen.text.escapes import escape_spreadsheet_formula


@pytest.mark.parametrize(
    "cell",
    ["-3", "-12,50", "-5%", "-1.234,50 €", "-$4", "+1e-5", "-7 kg", "-2 °C", "+44 20 7946", "--"],
)
def test_signed_value_is_not_escaped(cell):
    assert escape_spreadsheet_formula(cell) == cell


@pytest.mark.parametrize(
    "cell", ["=1", "\t=A1", "-2+3", "+A1", "-1*SUM(A1)", "@home", "-1|a!b", "＝1", "-1\n+2"]
)
def test_formula_is_escaped(cell):
    assert escape_spreadsheet_formula(cell) == f"'{cell}"
