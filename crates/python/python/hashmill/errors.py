"""The exceptions of hashmill. No message quotes an item, which may be a password."""

from __future__ import annotations

from typing import Any


class Error(Exception):
    """The base of all that hashmill raises, except for Python's own `TypeError`."""


class InputError(Error, ValueError):
    """An argument is at fault."""


class SettingError(InputError):
    """A name is unknown, or a number is out of its range."""


class ShapeError(InputError):
    """Sizes that must agree do not, or a row does not exist."""


class OutsideFieldError(InputError):
    """The `value` at this `row` and `column` is negative, or not below the modulus."""

    def __init__(self, message: str, row: int, column: int, value: int) -> None:
        super().__init__(message, row, column, value)
        self.row, self.column, self.value = row, column, value

    def __str__(self) -> str:
        return str(self.args[0])


class ItemError(InputError):
    """One item is malformed. With `errors="return"`, it replaces that item's result."""


class LimitError(ItemError):
    """An Argon2 item asks for more than the engine allows."""


class BatchError(ItemError):
    """Some items of a batch failed, or an array cannot hold hashes of different lengths.

    `results` has the hash or the exception of each item.
    """

    def __init__(self, results: list[Any]) -> None:
        super().__init__(results)
        self.results = results

    def __repr__(self) -> str:
        return f"BatchError({str(self)!r})"

    def __str__(self) -> str:
        failed = [(index, each) for index, each in enumerate(self.results) if isinstance(each, Error)]
        if not failed:
            return "the hashes differ in length, so no array holds them; `results` has each"
        index, first = failed[0]
        return f"{len(failed)} of {len(self.results)} items failed, the first being item {index}: {first}"


class MismatchError(Error):
    """An opening does not lead to the root."""


class DeviceError(Error, RuntimeError):
    """A device is missing, has failed, or gave a wrong answer."""


class OutOfMemoryError(Error, MemoryError):
    """The host or a device cannot provide what a job needs."""


class InternalError(Error, RuntimeError):
    """A bug in hashmill, or a system that gives no random numbers."""


class ForkWarning(RuntimeWarning):
    """An engine in a forked process has fallen back on the CPU, since a GPU cannot be inherited."""
