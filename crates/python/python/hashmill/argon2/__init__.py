"""A stand-in for argon2-cffi: write `hashmill.argon2` where the import says `argon2`."""

from . import exceptions, low_level, profiles
from ._alias import install_as_argon2
from ._hasher import (
    DEFAULT_HASH_LENGTH,
    DEFAULT_MEMORY_COST,
    DEFAULT_PARALLELISM,
    DEFAULT_RANDOM_SALT_LENGTH,
    DEFAULT_TIME_COST,
    PasswordHasher,
)
from ._parameters import Parameters, Type, extract_parameters

__all__ = [
    "DEFAULT_HASH_LENGTH",
    "DEFAULT_MEMORY_COST",
    "DEFAULT_PARALLELISM",
    "DEFAULT_RANDOM_SALT_LENGTH",
    "DEFAULT_TIME_COST",
    "Parameters",
    "PasswordHasher",
    "Type",
    "exceptions",
    "extract_parameters",
    "install_as_argon2",
    "low_level",
    "profiles",
]
