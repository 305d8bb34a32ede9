"""Bringing any library's array to the native module, and results back to that library.

None of the libraries is imported here: one that has made an array is in `sys.modules` already.
"""

from __future__ import annotations

import mmap
import sys
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._native import DeviceArray, get_item_sizes
from .errors import OutsideFieldError, ShapeError

Words: TypeAlias = NDArray[np.unsignedinteger[Any]]
T = TypeVar("T")

# DLPack's numbers for the host's memory: ordinary, pinned by CUDA, and pinned by ROCm.
_ON_HOST = (1, 3, 11)


def _library_of(array: Any) -> str:
    for name, class_name in (("torch", "Tensor"), ("cupy", "ndarray"), ("jax", "Array")):
        if isinstance(array, getattr(sys.modules.get(name), class_name, ())):
            return name
    return ""


def is_on_gpu(array: Any) -> bool:
    if isinstance(array, np.ndarray):
        return False
    if _library_of(array) == "torch":
        return not array.is_cpu
    try:
        return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] not in _ON_HOST
    except TypeError:
        # Arrow has the method even for types that DLPack lacks.
        return False


def _ensure_plain_integers(array: Any) -> None:
    """Rejects what NumPy would convert to the wrong integers without an error."""
    if isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array):
        raise TypeError("an array must have no masked values")
    if isinstance(array, bytes | bytearray | mmap.mmap) or (
        isinstance(array, memoryview) and array.itemsize == 1
    ):
        raise TypeError(f"{type(array).__name__} holds untyped bytes; use numpy.frombuffer with a dtype")


def _from_nullable(array: Any) -> NDArray[Any] | None:
    """A pandas object of nullable integers as a plain array, and `None` for anything else."""
    dtypes = list(array.dtypes) if hasattr(array, "columns") else [array.dtype]
    plain = [getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes]
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "iub" for dtype in plain):
        return None
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return None
    if np.asarray(array.isna()).any():
        raise TypeError("an array must have no missing values")
    return np.asarray(array.to_numpy(dtype=np.result_type(*plain)))


def _from_sequence(rows: Any) -> NDArray[Any]:
    try:
        found = np.asarray(rows)
    except ValueError:
        raise ShapeError("the rows of an array must have equal lengths") from None
    if found.dtype.kind == "f":
        # NumPy rounds to floats when some integers need uint64 and it has taken others for int64.
        exact = np.asarray(rows, object)
        if all(isinstance(value, int | np.integer) and value >= 0 for value in exact.flat):
            return exact.astype(np.uint64)
    return found


def _to_numpy(array: Any) -> NDArray[Any]:
    _ensure_plain_integers(array)
    if isinstance(array, list | tuple):
        for row in array:
            if type(row) not in (int, list):
                _ensure_plain_integers(row)
        return _from_sequence(array)
    if hasattr(array, "isna") and (integers := _from_nullable(array)) is not None:
        return integers
    is_only_dlpack = hasattr(array, "__dlpack__") and not hasattr(array, "__array__")
    return np.from_dlpack(array) if is_only_dlpack else np.asarray(array)


def on_host(array: Any) -> NDArray[Any]:
    """`array` as NumPy's. It is copied only if it runs backward, or its strides are not whole cells."""
    found: NDArray[Any] = array if type(array) is np.ndarray else _to_numpy(array)
    if found.size == 0:
        # An empty list has no type of its own.
        return found if found.dtype.kind in "iub" else found.astype(np.uint32)
    if found.flags.forc or all(stride >= 0 and stride % found.itemsize == 0 for stride in found.strides):
        return found
    return found.copy(order="K")


def _as_wide_words(array: Any, library: str, kind: str) -> Any:
    """An array on a GPU as uint64, without a copy."""
    if kind == "uint64":
        return array
    if kind != "int64":
        raise TypeError(f"Goldilocks needs 64-bit integers, such as uint64, not {kind}")
    if 0 not in array.shape and array.ndim in (1, 2) and (value := int(array.min())) < 0:
        row, column = divmod(int(array.argmin()), array.shape[1] if array.ndim == 2 else 1)
        message = f"row {row}, column {column}: {value} is outside the field; view the array as uint64"
        raise OutsideFieldError(message, row, column, value)
    return array.view(sys.modules["torch"].uint64 if library == "torch" else np.uint64)


def _as_words(array: Any, is_wide: bool) -> Any:
    """An array on a GPU as words that run forward. For a 31-bit field, other integers are converted there."""
    library, kind = _library_of(array), str(getattr(array, "dtype", "int32")).removeprefix("torch.")
    if not kind.startswith(("int", "uint", "bool")):
        raise TypeError(f"an array must hold integers, not {kind}")
    if library == "cupy" and any(stride < 0 for stride in array.strides):
        array = array.copy()
    if is_wide and library:
        return _as_wide_words(array, library, kind)
    if kind in ("int32", "uint32") or not library:
        return array
    # What does not fit 32 bits becomes -1, which is outside every 31-bit field.
    if library == "torch":
        wide = array.long()
        return wide.int().masked_fill_(wide >> 31 != 0, -1)
    if not kind.endswith("64"):
        return array.astype("int32")
    where = sys.modules["jax.numpy" if library == "jax" else library].where
    return where(array >> 31 != 0, np.int32(-1), array.astype("int32"))


def with_array(array: Any, instance: str, job: Callable[[Any], T]) -> T:
    """Calls `job` with `array` in a form that the native module takes."""
    if not is_on_gpu(array):
        return job(on_host(array))
    words = _as_words(array, is_wide=get_item_sizes(instance)[0] == 8)
    try:
        return job(words)
    except OutsideFieldError as error:
        # The GPU may have seen only 32 unsigned bits, so the true value comes from the caller's array.
        if not _library_of(array):
            raise
        value = array[error.row, error.column] if array.ndim == 2 else array[error.row]
        message = str(error).replace(f": {error.value} ", f": {value.item()} ")
        raise OutsideFieldError(message, error.row, error.column, value.item()) from None


def to_words(array: Any, instance: str | None) -> Words:
    """The host `array` as the words of `instance`, without gaps. `Engine.to_device` describes the default."""
    values = on_host(array)
    if values.dtype.kind not in "iub":
        raise TypeError(f"an array must hold integers, not {values.dtype}")
    if instance is None:
        is_wide = (
            values.dtype.kind == "u" and values.itemsize == 8 and values.max(initial=0) >> np.uint64(32) != 0
        )
    else:
        is_wide = get_item_sizes(instance)[0] == 8
    if is_wide and values.itemsize != 8 and values.size:
        raise TypeError(f"Goldilocks needs 64-bit integers, such as uint64, not {values.dtype}")
    dtype: type[np.unsignedinteger[Any]] = np.uint64 if is_wide else np.uint32
    words = values.astype(dtype, order="F" if values.flags.fnc else "C", copy=False)
    if values.dtype != words.dtype and values.ndim in (1, 2):
        is_changed = (words != values).reshape(len(values), values[:1].size)
        for row, column in np.argwhere(is_changed)[:1].tolist():
            value = int(values.reshape(len(values), -1)[row, column])
            field = "every field" if value < 0 else "every 31-bit field; for Goldilocks, name the instance"
            raise OutsideFieldError(
                f"row {row}, column {column}: {value} is outside {field}", row, column, value
            )
    return words


def for_writing(array: Any) -> Any:
    """The caller's array for results. Nothing is converted, or they would go to a copy."""
    library = "" if isinstance(array, np.ndarray) else _library_of(array)
    if library == "jax":
        raise TypeError("JAX's arrays cannot be written to")
    if library == "torch" and array.is_cpu:
        return array.numpy()
    _ensure_plain_integers(array)
    if not (isinstance(array, np.ndarray) or is_on_gpu(array)):
        raise TypeError(f"results cannot be written to a {type(array).__name__}")
    return array


def allocator_for(array: Any) -> Callable[[list[int], bool], Any] | None:
    """For an array of PyTorch's or CuPy's on a GPU, a function that makes another from that library's pool.

    That pool knows when the caller's streams are done with a result, so it can reuse the memory at once.
    """
    library = "" if isinstance(array, np.ndarray) else _library_of(array)

    def in_torch(lengths: list[int], is_fortran: bool) -> Any:
        return array.new_empty(lengths[::-1]).T if is_fortran else array.new_empty(lengths)

    def in_cupy(lengths: list[int], is_fortran: bool) -> Any:
        with array.device:
            return sys.modules["cupy"].empty(lengths, array.dtype, order="F" if is_fortran else "C")

    return {"torch": in_torch, "cupy": in_cupy}.get(library)


def head(array: Any, rows: int) -> Any:
    """The first rows of a result, without a copy."""
    return array._head(rows) if isinstance(array, DeviceArray) else array[:rows]


def as_kind_of(given: Any, result: Any) -> Any:
    """`result` as an array of the library that `given` is from, if that is on a GPU."""
    if isinstance(result, DeviceArray) and _library_of(given) == "jax":
        return sys.modules["jax.numpy"].from_dlpack(result)
    return result
