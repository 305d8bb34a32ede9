"""Settings for `PasswordHasher.from_parameters`."""

from ._parameters import Parameters, Type
from .low_level import ARGON2_VERSION


def _argon2id(kib: int, passes: int, lanes: int, salt_len: int = 16, hash_len: int = 32) -> Parameters:
    return Parameters(Type.ID, ARGON2_VERSION, salt_len, hash_len, passes, kib, lanes)


RFC_9106_HIGH_MEMORY = _argon2id(2 << 20, passes=1, lanes=4)
"""The first choice of RFC 9106, which takes 2 GiB."""
RFC_9106_LOW_MEMORY = _argon2id(64 << 10, passes=3, lanes=4)
"""Its second choice, which takes 64 MiB."""
PRE_21_2 = _argon2id(100 << 10, passes=2, lanes=8, hash_len=16)
"""What argon2-cffi used before its version 21.2."""
CHEAPEST = _argon2id(8, passes=1, lanes=1, salt_len=8, hash_len=4)
"""The least that Argon2 allows. It protects nothing, and is for tests."""


def get_default_parameters() -> Parameters:
    """The setting of `PasswordHasher()`."""
    return RFC_9106_LOW_MEMORY
