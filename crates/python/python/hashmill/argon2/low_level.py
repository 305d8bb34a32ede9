"""Argon2 on bytes, with every parameter spelt out."""

from __future__ import annotations

import functools
from typing import Literal

from .. import _native
from .._engine import Engine
from ..errors import Error
from ._parameters import Type, as_text, extract_parameters
from .exceptions import HashingError, InvalidHashError, VerificationError, VerifyMismatchError

__all__ = ["ARGON2_VERSION", "Type", "hash_secret", "hash_secret_raw", "verify_secret"]

ARGON2_VERSION = 19


@functools.cache
def _engine() -> Engine:
    """One hash at a time gains nothing from a GPU, and a web server's workers could not inherit it."""
    return Engine("cpu")


def _require_bytes(name: str, value: bytes) -> bytes:
    # The engine would read text as hex, and a list as many items.
    if not isinstance(value, bytes | bytearray | memoryview):
        raise TypeError(f"{name} must be bytes, not {type(value).__name__}")
    return value


def hash_secret_raw(
    secret: bytes,
    salt: bytes,
    time_cost: int,
    memory_cost: int,
    parallelism: int,
    hash_len: int,
    type: Type,
    version: int = ARGON2_VERSION,
) -> bytes:
    """The bare tag, as for deriving a key. Raises `HashingError` if the setting is impossible."""
    try:
        return _engine().hash(
            type.algorithm,
            _require_bytes("the secret", secret),
            salt=_require_bytes("the salt", salt),
            m=memory_cost,
            t=time_cost,
            p=parallelism,
            length=hash_len,
            version=version,
        )
    except Error as error:
        raise HashingError(str(error)) from None


def hash_secret(
    secret: bytes,
    salt: bytes,
    time_cost: int,
    memory_cost: int,
    parallelism: int,
    hash_len: int,
    type: Type,
    version: int = ARGON2_VERSION,
) -> bytes:
    """Like `hash_secret_raw`, but gives a PHC string, which also holds the salt and the setting."""
    tag = hash_secret_raw(secret, salt, time_cost, memory_cost, parallelism, hash_len, type, version)
    setting = (type.algorithm, version, memory_cost, time_cost, parallelism)
    return _native.write_phc(setting, bytes(salt), tag).encode()


def verify_secret(hash: str | bytes, secret: bytes, type: Type) -> Literal[True]:
    """Returns `True` if `hash` is of that `type` and `secret`, and else raises `VerificationError`."""
    try:
        found = extract_parameters(hash).type
    except InvalidHashError as error:
        raise VerificationError(str(error)) from None
    if found is not type:
        raise VerificationError(f"the hash is of {found.algorithm}, not of {type.algorithm}")
    verdict = _engine().verify_passwords(as_text(hash), _require_bytes("the secret", secret))
    if verdict == "ok":
        return True
    if verdict == "mismatch":
        raise VerifyMismatchError("the password is not the one that was hashed")
    raise VerificationError(str(verdict).removeprefix("error: "))
