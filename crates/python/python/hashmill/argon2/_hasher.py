"""One password at a time, as a login needs it."""

from __future__ import annotations

import dataclasses
import os
from typing import Literal, Self

from ._parameters import Parameters, Type, as_text, extract_parameters
from .exceptions import InvalidHashError, VerificationError
from .low_level import ARGON2_VERSION, hash_secret, verify_secret
from .profiles import RFC_9106_LOW_MEMORY

DEFAULT_TIME_COST = RFC_9106_LOW_MEMORY.time_cost
DEFAULT_MEMORY_COST = RFC_9106_LOW_MEMORY.memory_cost
DEFAULT_PARALLELISM = RFC_9106_LOW_MEMORY.parallelism
DEFAULT_HASH_LENGTH = RFC_9106_LOW_MEMORY.hash_len
DEFAULT_RANDOM_SALT_LENGTH = RFC_9106_LOW_MEMORY.salt_len


def _require(name: str, value: object, wanted: type) -> None:
    if not isinstance(value, wanted):
        # Word for word what argon2-cffi says, for programs that look.
        raise TypeError(f"'{name}' must be a {wanted.__name__} (got {type(value).__name__}).")


class PasswordHasher:
    """Hashes and verifies passwords on the CPU. Threads may share one, and it goes on working after a fork.

    Args:
        time_cost: Passes over the memory.
        memory_cost: The memory in KiB.
        parallelism: Lanes. They change the hash, and can run on that many threads.
        hash_len: Bytes in a tag.
        salt_len: Bytes in a fresh salt.
        encoding: How a password that is text becomes bytes.
        type: The kind of Argon2 for new hashes. Stored ones may be of any kind.
    """

    __slots__ = ("_parameters", "encoding")

    def __init__(
        self,
        time_cost: int = DEFAULT_TIME_COST,
        memory_cost: int = DEFAULT_MEMORY_COST,
        parallelism: int = DEFAULT_PARALLELISM,
        hash_len: int = DEFAULT_HASH_LENGTH,
        salt_len: int = DEFAULT_RANDOM_SALT_LENGTH,
        encoding: str = "utf-8",
        type: Type = Type.ID,
    ) -> None:
        setting = Parameters(type, ARGON2_VERSION, salt_len, hash_len, time_cost, memory_cost, parallelism)
        for field in dataclasses.fields(setting):
            _require(field.name, getattr(setting, field.name), Type if field.name == "type" else int)
        _require("encoding", encoding, str)
        self._parameters, self.encoding = setting, encoding

    @classmethod
    def from_parameters(cls, params: Parameters) -> Self:
        """A hasher with a setting from `profiles` or `extract_parameters`. Its hashes are of version 19."""
        setting = dataclasses.asdict(params)
        del setting["version"]
        return cls(**setting)

    @property
    def time_cost(self) -> int:
        """Passes over the memory."""
        return self._parameters.time_cost

    @property
    def memory_cost(self) -> int:
        """The memory in KiB."""
        return self._parameters.memory_cost

    @property
    def parallelism(self) -> int:
        """Lanes."""
        return self._parameters.parallelism

    @property
    def hash_len(self) -> int:
        """Bytes in a tag."""
        return self._parameters.hash_len

    @property
    def salt_len(self) -> int:
        """Bytes in a fresh salt."""
        return self._parameters.salt_len

    @property
    def type(self) -> Type:
        """The kind of Argon2 for new hashes."""
        return self._parameters.type

    def _encoded(self, password: str | bytes) -> bytes:
        try:
            return password.encode(self.encoding) if isinstance(password, str) else password
        except UnicodeEncodeError as error:
            reason = error.reason
        # The first exception holds the password, and would show it in a log.
        raise UnicodeEncodeError(self.encoding, "", 0, 0, reason)

    def hash(self, password: str | bytes, *, salt: bytes | None = None) -> str:
        """The PHC string to store, or a `HashingError`. Only a test should give a `salt` of its own."""
        costs = (self.time_cost, self.memory_cost, self.parallelism, self.hash_len, self.type)
        return hash_secret(self._encoded(password), salt or os.urandom(self.salt_len), *costs).decode()

    def verify(self, hash: str | bytes, password: str | bytes) -> Literal[True]:
        """Returns `True` for the right password, and never returns otherwise.

        Raises:
            VerifyMismatchError: The password is wrong.
            VerificationError: The hash is damaged, or asks for more than 4 GiB of memory or 64 GiB of work.
            InvalidHashError: It is no Argon2 hash at all.
        """
        try:
            kind = extract_parameters(hash).type
        except InvalidHashError as error:
            if as_text(hash).startswith(("$argon2id", "$argon2i$", "$argon2d$")):
                raise VerificationError(str(error)) from None
            raise
        return verify_secret(hash, self._encoded(password), kind)

    def check_needs_rehash(self, hash: str | bytes) -> bool:
        """Whether the setting of `hash` differs from this hasher's in any way, even for the better.

        `Engine.audit` asks instead whether it is weaker.
        """
        return extract_parameters(hash) != self._parameters
