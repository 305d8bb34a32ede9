"""One Merkle tree over rows that lie in many files.

Each file is cut into pieces that are whole subtrees: 2^k rows that start at a multiple of 2^k. Workers give
the roots of those, and the caller's process folds them up to the tree's root. Three files of 3, 4 and 1 rows:

    level 3   [              root             ]
    level 2   [      node     |      node     ]
    level 1   [ piece |  node | piece |  node ]
    level 0   [ . | . | p | p | . | . | p | p ]
    files     [    first  |     second    | 3 ]

No row leaves the worker that read it, and no worker keeps anything. To open a row, a worker commits to that
row's piece again.
"""

from __future__ import annotations

import bisect
import dataclasses
import operator
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import ray

from .. import _merkle, _native
from .._arrays import Words, on_host
from .._engine import Engine
from .._merkle import Opening
from ..errors import Error, InputError, InternalError, MismatchError, OutsideFieldError, ShapeError
from ._workers import Workers, engine_arguments, engine_of, map_batches

# The most cells in a piece, unless it is one row. A core takes a few seconds to commit to that again.
_PIECE_CELLS = 1 << 26
# The elements that take about as long to hash as a digest.
_DIGEST = 8


def _map_npy(path: str) -> Any:
    return np.load(path, mmap_mode="r")


class _Piece(NamedTuple):
    """2^`level` rows of file number `file`: from its row `offset`, which is the matrix's row `first`."""

    first: int
    level: int
    file: int
    offset: int


@dataclasses.dataclass(frozen=True)
class _Files:
    """What a worker needs in order to commit to any piece."""

    paths: list[str]
    shapes: list[tuple[int, int]]
    read: Callable[[str], Any]
    instance: str
    montgomery: bool

    def load(self, file: int) -> Any:
        rows = _matrix_in(self.read, self.paths[file])
        if rows.shape != self.shapes[file]:
            raise MismatchError(f"{self.paths[file]} has changed its shape since it was first read")
        return rows

    def commit(self, engine: Engine, rows: Any, piece: _Piece) -> _merkle.Tree:
        """`rows` are those of the piece's file."""
        try:
            own = rows[piece.offset : piece.offset + (1 << piece.level)]
            return engine.commit(own, self.instance, montgomery=self.montgomery)
        except OutsideFieldError as error:
            row, cause = piece.offset + error.row, str(error).partition(", ")[2]
            message = f"{self.paths[piece.file]}: row {row}, {cause}"
            raise OutsideFieldError(message, piece.first + error.row, error.column, error.value) from None

    def roots(self, engine: Engine, batch: Any) -> Any:
        """For a table of pieces, one cell: their roots or an error, pickled. Ray would wrap an exception."""
        outcome: dict[_Piece, Words] | Error
        try:
            pieces = [_Piece(**row) for row in batch.to_pylist()]
            rows = {file: self.load(file) for file in {piece.file for piece in pieces}}
            outcome = {piece: self.commit(engine, rows[piece.file], piece).root for piece in pieces}
        except (InputError, MismatchError) as error:
            outcome = error
        return pa.table({"outcome": [pickle.dumps(outcome)]})


def _matrix_in(read: Callable[[str], Any], path: str) -> Any:
    rows = on_host(read(path))
    if rows.ndim not in (1, 2):
        raise ShapeError(f"{path} must have 1 or 2 dimensions, not {rows.ndim}")
    return rows if rows.ndim == 2 else rows[:, np.newaxis]


def _shape_of(read: Callable[[str], Any], path: str) -> Any:
    return _matrix_in(read, path).shape


def _open(files: _Files, arguments: bytes, piece: _Piece, rows: list[int]) -> Any:
    tree = files.commit(engine_of(arguments), files.load(piece.file), piece)
    return tree.root, tree.open_many(row - piece.first for row in rows)


def _shares(shapes: list[tuple[int, int]]) -> Iterator[list[_Piece]]:
    """All pieces, in lists that are worth a task: of one file, and about as large as the largest piece."""
    first = 0
    for file, (rows, columns) in enumerate(shapes):
        # A row also costs about one node of the tree.
        tallest = 1 << max(_PIECE_CELLS // (columns + 2 * _DIGEST), 1).bit_length() - 1
        offset, share = 0, []
        while offset < rows:
            # A subtree is no taller than the largest power of two that divides its first row's number.
            level = min(rows - offset, tallest, first & -first or tallest).bit_length() - 1
            share.append(_Piece(first, level, file, offset))
            first, offset = first + (1 << level), offset + (1 << level)
            if offset == rows or offset - share[0].offset >= tallest:
                yield share
                share = []


class Tree:
    """The commitment that `Engine.commit` would give for all files' rows, one file after another.

    It has that tree's `root`, `rows`, `columns`, `instance` and `montgomery`. It can be pickled, and opened
    for as long as the files stay as they are.
    """

    def __init__(self, files: _Files, roots: dict[_Piece, Words], workers: Workers) -> None:
        self._files, self._pieces, self._workers = files, sorted(roots), workers
        self.rows, self.columns = sum(rows for rows, _ in files.shapes), files.shapes[0][1]
        self.instance, self.montgomery = files.instance, files.montgomery
        # The known nodes of each level, by their places in it.
        self._levels: list[dict[int, Words]] = [{} for _ in range((self.rows - 1).bit_length() + 1)]
        for piece, root in roots.items():
            self._levels[piece.level][piece.first >> piece.level] = root
        engine, self._no_node = Engine("cpu", threads=1), np.zeros_like(next(iter(roots.values())))
        for level, above in zip(self._levels, self._levels[1:], strict=False):
            parents = sorted({place // 2 for place in level})
            children = [level.get(2 * parent + side, self._no_node) for parent in parents for side in (0, 1)]
            digests = np.array(children, self._no_node.dtype).reshape(-1, self._no_node.size)
            above.update(
                zip(parents, engine.fold(digests, self.instance, montgomery=self.montgomery), strict=True)
            )
        self.root: Words = self._levels[-1][0]

    def open(self, row: int) -> Opening:
        """The proof for one row."""
        return self.open_many([row])[0]

    def open_many(self, rows: Iterable[int]) -> list[Opening]:
        """The proofs for several rows. A worker commits to each piece that they are in again, on its CPU.

        It is a `MismatchError` if such a piece has changed.
        """
        numbers = list(map(operator.index, rows))
        wanted: dict[_Piece, list[int]] = {}
        for row in numbers:
            if not 0 <= row < self.rows:
                raise ShapeError(f"there is no row {row} in a tree of {self.rows} rows")
            place = bisect.bisect(self._pieces, row, key=lambda piece: piece.first)
            wanted.setdefault(self._pieces[place - 1], []).append(row)
        task = ray.remote(num_cpus=self._workers.cpus or 1)(_open)
        arguments = engine_arguments(dataclasses.replace(self._workers, device="cpu"), has_gpu=False)
        answers = ray.get([task.remote(self._files, arguments, *each) for each in wanted.items()])
        openings = {}
        for (piece, own), (root, parts) in zip(wanted.items(), answers, strict=True):
            if not np.array_equal(root, self._levels[piece.level][piece.first >> piece.level]):
                raise MismatchError(f"{self._files.paths[piece.file]} has changed since it was committed to")
            above = enumerate(self._levels[piece.level : -1], piece.level)
            siblings = [level.get(piece.first >> number ^ 1, self._no_node) for number, level in above]
            for row, part in zip(own, parts, strict=True):
                openings[row] = Opening(row, part.values.copy(), np.vstack([part.path, *siblings]))
        return [openings[row] for row in numbers]

    def __repr__(self) -> str:
        return f"Tree({self.instance!r}, rows={self.rows}, files={len(self._files.paths)})"


def _require_one_matrix(files: _Files) -> None:
    for path, (_, columns) in zip(files.paths, files.shapes, strict=True):
        if columns != files.shapes[0][1]:
            raise ShapeError(f"{path} has {columns} columns, but {files.paths[0]} has {files.shapes[0][1]}")
    _native.check_height(files.instance, sum(rows for rows, _ in files.shapes))


def commit(
    paths: Iterable[str | os.PathLike[str]],
    instance: str = "risc0",
    *,
    montgomery: bool = False,
    read: Callable[[str], Any] = _map_npy,
    workers: Workers | None = None,
) -> Tree:
    """Commits to the matrix whose rows are those of the files at `paths`, in that order.

    The files may have any heights, and every node must be able to read each. They are `.npy` files, unless
    `read` turns a path into an array in some other way. It is called more than once for a file, so it had
    better map the file than load it.
    """
    if isinstance(paths, str | bytes | os.PathLike):
        raise TypeError("paths must be a list of the files, in the order of their rows")
    names = [os.fspath(path) for path in paths]
    if read is _map_npy:
        # A worker has another working directory.
        names = [os.path.abspath(name) for name in names]
    shape_of = ray.remote(_shape_of)
    files = _Files(
        names, ray.get([shape_of.remote(read, name) for name in names]), read, instance, montgomery
    )
    _require_one_matrix(files)
    shares = [pa.Table.from_pylist([piece._asdict() for piece in share]) for share in _shares(files.shapes)]
    found = map_batches(ray.data.from_arrow(shares), files.roots, workers, gpu_batch=1)
    roots: dict[_Piece, Words] = {}
    for row in found.iter_rows():
        outcome = pickle.loads(row["outcome"])
        if isinstance(outcome, Error):
            raise outcome
        roots |= outcome
    if sum(1 << piece.level for piece in roots) != sum(rows for rows, _ in files.shapes):
        # Ray can be told to pass over blocks that fail, and the root would then be another matrix's.
        raise InternalError("Ray has dropped some pieces of the matrix; is `max_errored_blocks` set?")
    return Tree(files, roots, workers or Workers())
