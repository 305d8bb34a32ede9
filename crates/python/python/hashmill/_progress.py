"""Showing how far a call has come."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import TypeAlias

Report: TypeAlias = Callable[[int, int], object]
Progress: TypeAlias = bool | Report | None


class _Line:
    """One line on standard error, which is rewritten in place."""

    SECONDS_BETWEEN = 0.2

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._written = -self.SECONDS_BETWEEN

    def __call__(self, done: int, total: int) -> None:
        seconds = time.monotonic() - self._start
        if done == total or seconds - self._written >= self.SECONDS_BETWEEN:
            self._written = seconds
            line = f"\r{done / total if total else 1:4.0%}  {done:,} of {total:,} in {seconds:.1f} s"
            print(line, end="\n" if done == total else "", file=sys.stderr, flush=True)


def reporter(progress: Progress) -> Report | None:
    """The function that an argument `progress` stands for."""
    if progress is None or progress is False:
        return None
    if progress is True:
        return _Line()
    if not callable(progress):
        raise TypeError("progress must be True or a function of (done, total)")
    return progress


def half_of(report: Report, half: int, total: int) -> Report:
    """A report for the first (0) or the second (1) of two stages, which together count up to `total`."""
    return lambda done, of: report(total * (half * of + done) // (2 * of) if of else 0, total)
