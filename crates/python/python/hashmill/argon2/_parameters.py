"""The setting of a password hash."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from .. import _native
from ..errors import InputError
from .exceptions import InvalidHashError


class Type(enum.Enum):
    """The kinds of Argon2, by their numbers in RFC 9106."""

    D = 0
    I = 1  # noqa: E741
    ID = 2

    @property
    def algorithm(self) -> str:
        """Its name in a PHC string, and for `Engine.hash`."""
        return f"argon2{self.name.lower()}"


@dataclass(slots=True)
class Parameters:
    """All that decides how a hash is made. Lengths are in bytes, and `memory_cost` is in KiB."""

    type: Type
    version: int
    salt_len: int
    hash_len: int
    time_cost: int
    memory_cost: int
    parallelism: int


def as_text(hash: str | bytes) -> str:
    """A byte that is not ASCII becomes a character that no hash may hold."""
    if not isinstance(hash, str | bytes):
        raise TypeError(f"a hash must be str or bytes, not {type(hash).__name__}")
    return (hash if isinstance(hash, bytes) else hash.encode("ascii", "replace")).decode("ascii", "replace")


def extract_parameters(hash: str | bytes) -> Parameters:
    """The setting that made a stored `hash`. Raises `InvalidHashError` if that cannot be read."""
    try:
        (algorithm, version, m, t, p), salt_len, hash_len = _native.read_phc(as_text(hash))
    except InputError as error:
        raise InvalidHashError(str(error)) from None
    return Parameters(Type[algorithm.removeprefix("argon2").upper()], version, salt_len, hash_len, t, m, p)
