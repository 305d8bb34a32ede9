"""What the package does before a fork and at exit."""

from __future__ import annotations

import atexit
import functools
import os
import threading

from . import _native
from ._catalog import MODULI
from ._engine import Engine


@functools.cache
def _complete_tables() -> None:
    """Has the library make each table that it makes on first use, or waits for the thread that is at it."""
    engine = Engine("cpu", threads=1)
    for instance in MODULI:
        engine.commit([[0], [0]], instance, blowup=2)
    # Enough headers to take every branch.
    engine.hash("bastion", [bytes([number]) * 80 for number in range(32)])


def _before_fork() -> None:
    # A child would wait for ever for a table that another of its parent's threads had begun.
    if Engine._has_been_made and threading.active_count() > 1:
        _complete_tables()


class _ExitHook:
    """Stops other threads' jobs after the last `atexit` handler, since a handler may wait for such a job.

    `atexit` releases its handlers once it has called them all, which is when `__del__` runs. It also releases
    them uncalled in a child of `multiprocessing`.
    """

    def __init__(self) -> None:
        self._was_called = False

    def __call__(self) -> None:
        self._was_called = True

    def __del__(self) -> None:
        if self._was_called:
            _native.stop_other_threads()


def install_hooks() -> None:
    atexit.register(_ExitHook())
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before_fork)
