"""How a benchmark reports. It asserts that it measured the right thing, never that it was fast."""

import statistics
from typing import Iterable


def report(name: str, value: object, target: str = "", detail: str = "") -> None:
    shown = f"{value:.3g}" if isinstance(value, float) and value < 1000 else f"{value}"
    print(f"FIGURE {name}: {shown}" + (f" (target: {target})" if target else "")
          + (f" [{detail}]" if detail else ""), flush=True)


def percentile(values: Iterable[float], rank: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[rank - 1]
