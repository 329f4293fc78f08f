"""Dates as numbers: the moment itself and its place in the week, month, year and day."""

from typing import Any

from keras import ops

from adanet_keras.data.examples import MISSING_DATE

PARTS = ("days", "weekday", "day_of_month", "day_of_year", "hour")


def calendar_parts(seconds: Any) -> Any:
    """Maps int64 epoch seconds, [rows], to float64 [rows, len(PARTS)], with NaN where missing.

    Years start on 1 March, which puts the leap day last: every other date then keeps its number,
    and months follow a 153-day pattern.
    """
    missing = ops.equal(seconds, ops.convert_to_numpy(MISSING_DATE).astype("int64"))
    days = ops.cast(seconds, "float64") / 86400
    whole = ops.floor(days)
    of_era = ops.mod(whole + 719468, 146097)  # An era has 400 years, and 1970 is day 719,468.
    of_century = of_era - 36524 * ops.minimum(ops.floor(of_era / 36524), 3)
    of_leap_cycle = ops.mod(of_century, 1461)
    of_year = of_leap_cycle - 365 * ops.minimum(ops.floor(of_leap_cycle / 365), 3)
    of_month = ops.floor(ops.mod(5 * of_year + 2, 153) / 5)
    hour = ops.mod(ops.cast(seconds, "float64"), 86400) / 3600
    parts = ops.stack([days, ops.mod(whole + 3, 7), of_month, of_year, hour], axis=1)
    # Infinity and NaN have no spelling in strict JSON, so the NaN is computed: 0 / 0.
    present = ops.expand_dims(ops.cast(ops.logical_not(missing), "float64"), 1)
    return parts * present / present
