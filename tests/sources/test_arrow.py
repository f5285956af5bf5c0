"""Reading Arrow's buffers directly agrees with what Arrow itself says they hold."""

from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesic.sources import arrow
from bayesic.sources.cells import convert
from bayesic.sources.contract import CLOCK
from bayesic.sources.frames import DATE, NUMBER, arrow_cells

MOMENT = datetime(2024, 1, 2, 3, 4, 5, tzinfo=UTC)


@given(st.lists(st.none() | st.booleans(), max_size=30), st.integers(0, 20))
def test_masks_of_a_slice(values, start):
    flags = pa.array(values, pa.bool_())[start:]
    assert arrow.as_mask(flags).tolist() == [bool(value) for value in values[start:]]
    assert arrow.present(flags).tolist() == [value is not None for value in values[start:]]


@pytest.mark.parametrize(
    ("value", "stored", "seconds", "kind"),
    [
        (MOMENT, pa.timestamp("s"), MOMENT.timestamp(), DATE),
        (MOMENT, pa.timestamp("ns", "Asia/Tokyo"), MOMENT.timestamp(), DATE),
        (date(1969, 12, 30), pa.date32(), -172_800, DATE),
        (date(1970, 1, 2), pa.date64(), 86_400, DATE),
        (timedelta(seconds=1.5), pa.duration("ms"), 1.5, NUMBER),
    ],
)
def test_frames_and_files_count_the_same_seconds(value, stored, seconds, kind):
    cells = pa.array([None, value, None], stored)[1:]
    found, found_kind = arrow_cells(cells)
    np.testing.assert_array_equal(found, [seconds, np.nan])
    assert found_kind == kind
    assert convert(cells, kind, "when", str).to_pylist() == [seconds, None]


def test_a_time_of_day_is_a_number():
    found, kind = arrow_cells(pa.array([time(0, 1), time(1)], pa.time32("s")))
    assert (found.tolist(), kind) == ([60, 3600], CLOCK)
