"""Merkle trees, and the proofs that rows are in them."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import Words, on_host
from ._digests import is_byte_hash, read_digests, to_plain
from .errors import InputError, ShapeError


@dataclass(frozen=True, eq=False)
class Opening:
    """The proof that `values` are row number `row`. `path` has a sibling for each level, from the leaf up."""

    row: int
    values: Words
    path: Words

    def to_dict(self) -> dict[str, Any]:
        """Plain lists, as `hashmill verify-opening` reads them in JSON. A byte digest is a string of hex."""
        return {"row": self.row, "values": self.values.tolist(), "path": list(map(to_plain, self.path))}

    def __eq__(self, other: object) -> bool:
        return self.to_dict() == other.to_dict() if isinstance(other, Opening) else NotImplemented


class Tree:
    """A commitment to `rows` rows of `columns` values, whose `root` is an array.

    Poseidon2's digests are 8 `uint32`, or 4 `uint64` over Goldilocks. A byte hash's are 32 `uint8`.

    It stays on the GPU that built it, if there is room. It refers to the committed array for the values of
    an opening, and makes no copy of it.
    """

    def __init__(self, core: _native.Core, tree: _native.Tree, instance: str, montgomery: bool) -> None:
        self._core, self._tree = core, tree
        self.root: Words = tree.root
        self.rows, self.columns = tree.rows, tree.columns
        self.instance, self.montgomery = instance, montgomery

    def open(self, row: int) -> Opening:
        """The proof for one row. It is a `MismatchError` if that row or the shape has changed."""
        return self.open_many([row])[0]

    def open_many(self, rows: Iterable[int]) -> list[Opening]:
        """The proofs for several rows, whose paths are fetched together."""
        numbers = list(map(operator.index, rows))
        return list(map(Opening, numbers, *self._tree.open(self._core, numbers)))

    def nodes(self) -> Words:
        """Every node, in 2n rows, where n is the height rounded up to a power of two.

        Node 1 is the root, the children of node i are 2i and 2i + 1, and row r hashes to node n + r. Node 0
        and those with no row under them are zeros.
        """
        return self._tree.nodes(self._core)

    def __repr__(self) -> str:
        root = to_plain(self.root)
        return f"Tree({self.instance!r}, rows={self.rows}, columns={self.columns}, root={root!r})"


def _one_row(name: str, values: ArrayLike) -> Any:
    row = on_host(values)
    if row.ndim != 1:
        raise ShapeError(f"the {name} must have one dimension, not {row.ndim}")
    return row[np.newaxis]


def _read_integers(opening: Mapping[str, Any], key: str) -> NDArray[Any]:
    """An opening is untrusted data, so a wrong type in it is an `InputError` and not a `TypeError`."""
    try:
        array = on_host(opening[key])
    except (TypeError, ShapeError) as error:
        raise ShapeError(f"the opening's {key!r} is malformed: {error}") from None
    if array.dtype.kind not in "iub":
        raise InputError(f"the opening's {key!r} must hold integers of at most 64 bits, not {array.dtype}")
    return array


def verify_opening(
    opening: Opening | Mapping[str, Any],
    root: ArrayLike | str | bytes,
    rows: int,
    columns: int,
    instance: str = "risc0",
    *,
    montgomery: bool = False,
) -> Literal[True]:
    """Returns `True` if the opening leads to `root`, and else raises `MismatchError`.

    The verifier must know `root`, `rows` and `columns` for itself: the hash does not tell a row from a
    padded one, nor a leaf from a node. A malformed opening is an `InputError`. It may be a mapping with the
    keys `row`, `values` and `path`, as `hashmill commit --open ROW --json` prints them. A byte digest
    may be an array, `bytes` or a string of hex.
    """
    parts = opening if isinstance(opening, Mapping) else getattr(opening, "__dict__", {})
    for key in ("row", "values", "path"):
        if parts.get(key) is None:
            raise ShapeError(f"the opening has no {key!r}")
    values = _read_integers(parts, "values")
    if is_byte_hash(instance):
        path, root = read_digests("path", parts["path"], instance), read_digests("root", [root], instance)
    else:
        path, root = _read_integers(parts, "path"), _one_row("root", root)
        # The empty path of a tree of one row has lost its width in JSON.
        path = path.reshape(0, root.shape[1]) if path.shape == (0,) else path
    if isinstance(parts["row"], bool) or not isinstance(parts["row"], int | np.integer):
        raise InputError(f"the opening's 'row' must be an integer, not {type(parts['row']).__name__}")
    claim = (int(parts["row"]), _one_row("values", values), path)
    _native.verify_opening(claim, root, rows, columns, (instance, montgomery))
    return True
