"""Bringing lists, arrays and the columns of data frames to the native module."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .errors import ShapeError

# Bytes or their hex, and a column of those or of anything else. A data frame's columns are iterable too.
Binary: TypeAlias = bytes | bytearray | memoryview | str
Column: TypeAlias = Iterable[Any]

_AS_THEY_ARE = frozenset({list, bytes, str, int, float, bytearray, memoryview})
# The keys whose values are bytes of any kind, where a NUL at the end counts.
_BINARY_KEYS = frozenset({"input", "hash", "target", "salt", "secret", "ad"})


class Packed(NamedTuple):
    """Strings or bytes that lie end to end. Value i is `data[bounds[i] : bounds[i + 1]]`."""

    bounds: NDArray[np.int64]
    data: NDArray[np.uint8]
    is_null: NDArray[np.bool_]
    is_text: bool


_ARRAYS = (np.ndarray, Packed)


def _from_arrow(values: Any) -> Any:
    """Making a Python object of each value would take longer than an audit or a quick hash does."""
    arrow, kind = sys.modules.get("pyarrow"), str(getattr(values, "type", "")).removeprefix("large_")
    if not (arrow and len(values) and kind.startswith(("string", "binary", "fixed_size_binary"))):
        return values.to_pylist()
    is_text = kind.startswith("string")
    values = values.cast(arrow.large_string() if is_text else arrow.large_binary())
    if isinstance(values, arrow.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    _, bounds, data = values.buffers()
    return Packed(
        np.frombuffer(bounds, np.int64, len(values) + 1, 8 * values.offset),
        np.frombuffer(data or b"", np.uint8),
        values.is_null().to_numpy(zero_copy_only=False),
        is_text,
    )


def _from_array(key: str, array: NDArray[Any]) -> Any:
    if array.ndim > 1:
        if array.ndim > 2 or array.dtype != np.uint8 or np.ma.is_masked(array):
            raise TypeError(
                f"an array of several dimensions for `{key}` must be rows of uint8, with no masked values"
            )
        return array if array.strides[0] >= 0 and array.strides[1] == 1 else np.ascontiguousarray(array)
    if array.ndim == 1 and array.dtype == np.uint8 and key in _BINARY_KEYS:
        if np.ma.is_masked(array):
            raise TypeError(f"an array of uint8 for `{key}` must have no masked values")
        return array.tobytes()
    values = array.tolist()
    if array.dtype.kind == "S" and key in _BINARY_KEYS and (np.char.str_len(array) < array.itemsize).any():
        raise TypeError(
            f"NumPy's type S cannot tell padding from NULs at the end of an `{key}`; "
            "give a list of bytes, or rows of uint8"
        )
    return values


def _prepared(key: str, values: Any) -> Any:
    """A list, an array with an item in each row, a `Packed`, or one value."""
    if isinstance(values, np.ndarray):
        return _from_array(key, values)
    if hasattr(values, "columns") or isinstance(values, Mapping | Set):
        raise TypeError(f"`{key}` takes one value or a column, not a {type(values).__name__}")
    if hasattr(values, "to_pylist"):
        return _from_arrow(values)
    if getattr(getattr(values, "dtype", None), "storage", None) == "pyarrow":  # pandas over Arrow
        return _from_arrow(getattr(values, "array", values).__arrow_array__())
    if hasattr(values, "isna"):  # pandas, where a column has one of several marks for a gap
        objects = np.array(values.astype(object))
        objects[np.asarray(values.isna())] = None
        return objects.tolist()
    if hasattr(values, "__dlpack__") and hasattr(values, "__array__") and hasattr(values, "ndim"):
        return _from_array(key, np.asarray(values))
    return values if isinstance(values, Binary) or not isinstance(values, Iterable) else list(values)


def _ensure_same_index(key: str, values: Any, indexes: dict[str, Any]) -> None:
    """Rows are paired by position, so two pandas Series must not label their rows differently.

    `indexes` holds the index of each earlier Series by its key, and gets that of `values`.
    """
    if not hasattr(getattr(values, "index", None), "equals"):
        return
    for other_key, index in indexes.items():
        if not values.index.equals(index):
            raise ShapeError(
                f"the Series for `{other_key}` and `{key}` have different indexes; "
                "align them, or pass `.array` to pair rows by position"
            )
    indexes[key] = values.index


def table(needed: dict[str, Any], optional: dict[str, Any]) -> dict[str, Any]:
    """The values under each key of a record. An `optional` key that is `None` is left out."""
    for key, values in optional.items():
        if values is not None:
            needed[key] = values
    indexes: dict[str, Any] = {}
    for key, values in needed.items():
        if type(values) not in _AS_THEY_ARE:
            _ensure_same_index(key, values, indexes)
            needed[key] = _prepared(key, values)
    return needed


def is_one_record(columns: dict[str, Any]) -> bool:
    for values in columns.values():  # noqa: SIM110 (a generator would add a quarter to a small call)
        if type(values) is list or isinstance(values, _ARRAYS):
            return False
    return True
