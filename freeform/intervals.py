"""The median and the 68% interval, in which every result is quoted."""

import math

import numpy as np

from freeform.arrays import Floats

type Interval = dict[str, float]
"""`median`, `low` and `high`: the 50th, 16th and 84th percentiles."""


def interval(values: Floats) -> Interval | None:
    """Of the models that have a value; None if none has."""
    values = values[np.isfinite(values)]
    if not values.size:
        return None
    low, median, high = np.percentile(values, [16, 50, 84]).tolist()
    return {"median": median, "low": low, "high": high}


def axis_interval(degrees: Floats) -> Interval | None:
    """Of directions that repeat every 180 degrees. Only the median is held within 0 to 180."""
    degrees = degrees[np.isfinite(degrees)]
    mean = np.angle(np.exp(2j * np.radians(degrees)).sum(), deg=True) / 2
    found = interval((degrees - mean + 90) % 180 - 90 + mean)
    if found is None:
        return None
    return {key: value - found["median"] // 180 * 180 for key, value in found.items()}


def spell(value: Interval | None, digits: int | None = None, form: str = "{} +{} -{}") -> str:
    """For example 80.8 +10.2 -10.6. By default the smaller error has two figures."""
    if value is None:
        return "undefined"
    median = value["median"]
    up, down = value["high"] - median, median - value["low"]
    if up + down <= 1e-9 * abs(median) + 1e-12:
        return f"{round(median, 9):z.5g}"
    if digits is None:
        digits = max(0, 1 - math.floor(math.log10(max(min(up, down), (up + down) / 20))))
    power = math.floor(math.log10(max(abs(median), up, down)))
    if power and (digits > 5 or abs(median) > 1e6):
        return (
            f"({spell({key: end / 10.0**power for key, end in value.items()}, None, form)})e{power}"
        )
    return form.format(*(f"{number:z.{digits}f}" for number in (median, up, down)))
