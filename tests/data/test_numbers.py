import pyarrow as pa
import pytest

from adanet_keras.data.cells import HEAD, Cells
from adanet_keras.data.numbers import DecimalMarks
from adanet_keras.data.table import Table


@pytest.mark.parametrize("leading_gaps", [0, HEAD])
@pytest.mark.parametrize(("point", "group"), [".,", ",."])
@pytest.mark.parametrize(
    "number", ["1p5", "0p125", "1g234p567", "1g234g567", "1'234p567", "1\u202f234p567", "1p234e5"]
)
def test_one_number_anywhere_in_a_column_shows_its_decimal_mark(number, point, group, leading_gaps):
    cell = number.replace("p", point).replace("g", group)
    cells = Cells(pa.array([None] * leading_gaps + [cell, "2,000", "3.000"]))
    assert DecimalMarks(Table({"x": cells}), chosen=group).of("x", cells, stored=group) == point
