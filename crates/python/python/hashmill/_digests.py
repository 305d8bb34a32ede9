"""Digests as arrays and as plain values."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Words, on_host
from .errors import InputError, ShapeError

_DIGEST_SIZE = 32


def is_byte_hash(instance: str) -> bool:
    return _native.get_item_sizes(instance)[1] == 1


def to_plain(digest: Words) -> str | list[int]:
    """The digest as the command line's JSON has it: hex for a byte hash, and else integers."""
    return digest.tobytes().hex() if digest.dtype == np.uint8 else list(digest.tolist())


def _read_byte_digest(name: str, digest: Any) -> bytes:
    if isinstance(digest, np.ndarray) and digest.dtype != np.uint8:
        raise InputError(f"a digest of the {name} must hold uint8, not {digest.dtype}")
    try:
        # `bytes` of an integer would be that many zeros.
        data = bytes.fromhex(digest) if isinstance(digest, str) else bytes(iter(digest))
    except (TypeError, ValueError):
        data = b""
    if len(data) != _DIGEST_SIZE:
        raise ShapeError(
            f"a digest of the {name} must be {_DIGEST_SIZE} bytes, or {2 * _DIGEST_SIZE} hex digits"
        )
    return data


def read_digests(name: str, digests: Any, instance: str) -> NDArray[Any]:
    """A host array with a row for each of `digests`. Those of a byte hash may be `bytes` or hex."""
    if not is_byte_hash(instance):
        return on_host(digests)
    if isinstance(digests, np.ndarray):
        return np.ascontiguousarray(digests)
    if not isinstance(digests, list | tuple):
        raise ShapeError(
            f"the {name} must be a list or a NumPy array of digests, not {type(digests).__name__}"
        )
    data = b"".join(_read_byte_digest(name, digest) for digest in digests)
    return np.frombuffer(data, np.uint8).reshape(-1, _DIGEST_SIZE)
