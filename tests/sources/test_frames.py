"""Python's and pandas' own kinds of values."""

import subprocess
import sys
from datetime import datetime, time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from bayesic import BayesicError, NaiveBayes
from bayesic.sources import read
from bayesic.sources.frames import DATE, to_cells

MONDAYS = pd.Series(pd.to_datetime(["2024-01-01", None, "2024-04-01"]))
SECONDS = [1704067200, None, 1711929600]


@pytest.mark.parametrize("freq", ["h", "D", "W", "M", "Q"])
@pytest.mark.parametrize("form", [pd.Series, pd.Index, list, pa.array])
def test_a_period_is_the_date_on_which_it_starts(form, freq):
    cells, kind = to_cells(form(MONDAYS.dt.to_period(freq)))
    assert kind == DATE
    np.testing.assert_array_equal(cells, np.array(SECONDS, float))


def test_periods_in_parquet_whether_or_not_pandas_is_loaded(tmp_path, collect):
    path = tmp_path / "a.parquet"
    pd.DataFrame({"x": MONDAYS.dt.to_period("M"), "label": "a"}).to_parquet(path)
    assert collect(read(path)).columns == {"x": SECONDS}
    script = (
        "import sys; from bayesic.sources import read, contract\n"
        "(chunk,) = read(sys.argv[1]).open(contract.Request(True)).chunks\n"
        f"assert chunk.columns['x'].to_pylist() == {SECONDS}"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_times_of_day_are_alike_in_every_form(tmp_path):
    times = [time(*divmod(minutes, 60)) for minutes in range(0, 1440, 7)]
    y = [str(t.hour // 8) for t in times]
    written = [f"{t:%H:%M}" for t in times]
    pd.DataFrame({"at": written, "y": y}).to_csv(tmp_path / "a.csv", index=False)
    pd.DataFrame({"at": times, "y": y}).to_parquet(tmp_path / "a.parquet")
    book = openpyxl.Workbook()
    for row in [("at", "y"), *zip(times, y, strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    forms = [{"at": cells, "y": y} for cells in (times, written)]
    forms += [read(path) for path in tmp_path.iterdir()]
    expected = NaiveBayes().fit(forms[0], "y").predict_proba(forms[0])
    for trained in forms:
        model = NaiveBayes().fit(trained, "y")
        for asked in forms:
            np.testing.assert_allclose(model.predict_proba(asked), expected)


@pytest.mark.parametrize(
    "good", [datetime(2024, 1, 1), time(3), timedelta(1), pd.Period("2024-01")]
)
@pytest.mark.parametrize("odd", ["unknown", 0])
def test_an_odd_cell_among_dates_is_named(good, odd):
    X = pd.DataFrame({"when": [good, None, np.nan, odd]}, dtype=object)
    NaiveBayes().fit(X[:3], [0, 1, 0])
    with pytest.raises(BayesicError, match=f"Column 'when', row 3: '{odd}'"):
        NaiveBayes().fit(X, [0, 1, 0, 1])


@pytest.mark.parametrize("other", [1, None, pd.NA])
@pytest.mark.parametrize("huge", [10**400, -(10**400)], ids=["above", "below"])
def test_an_integer_too_large_for_a_float_is_named(other, huge):
    with pytest.raises(BayesicError, match=r"Column 'a' .* at row 1, .* within 1e\+100"):
        NaiveBayes().fit([{"a": other}, {"a": huge}], [0, 1])
