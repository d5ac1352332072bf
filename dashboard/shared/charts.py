"""Geometry for the SVG components. Lengths are percentages, so text keeps its size at any width."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

GRID_LINES = 4
AXIS_LABELS = 5


class Series(NamedTuple):
    label: str
    tone: str
    values: Sequence[int]
    is_level: bool = False  # Each value is a standing count, so they do not add up.

    @property
    def total(self) -> int:
        return self.values[-1] if self.is_level else sum(self.values)


def stack(parts: Sequence[tuple[str, int]], whole: int) -> list[dict[str, Any]]:
    """Each (tone, amount) that is not zero, laid end to end."""
    pieces, start = [], 0.0
    for tone, amount in parts:
        if amount > 0 and whole > 0:
            length = 100 * amount / whole
            end = start + length
            pieces.append({"tone": tone, "start": start, "length": length, "rest": 100 - end})
            start = end
    return pieces


def columns(labels: Sequence[str], series: Sequence[Series]) -> dict[str, Any]:
    amounts = list(zip(*(one.values for one in series), strict=True))
    step = _round_step(max(map(sum, amounts), default=0) / GRID_LINES)
    slot = 100 / max(1, len(labels))
    every = max(1, len(labels) // AXIS_LABELS)
    tones = [one.tone for one in series]
    return {
        "legend": [(one.label, one.tone, one.total) for one in series],
        "grid": [(100 - 100 * n / GRID_LINES, _short(step * n)) for n in range(GRID_LINES + 1)],
        "slot": slot,
        "width": slot * 0.64,
        "columns": [
            {
                "label": label,
                "labelled": index % every == every // 2,
                "left": slot * index,
                "x": slot * (index + 0.18),
                "middle": slot * (index + 0.5),
                "amounts": [(one.label, one.values[index]) for one in series],
                "pieces": stack(list(zip(tones, amounts[index], strict=True)), step * GRID_LINES),
            }
            for index, label in enumerate(labels)
        ],
    }


def _round_step(least: float) -> int:
    steps = (digit * 10**power for power in itertools.count() for digit in (1, 2, 3, 5))
    return int(next(step for step in steps if step >= least))


def _short(number: int) -> str:
    for size, suffix in ((10**6, "M"), (10**3, "k")):
        if number >= size:
            return f"{number / size:g}{suffix}"
    return str(number)
