"""The engine's jobs on items, over the rows of a Dataset."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import pyarrow as pa
from ray.data import Dataset

from .._engine import Engine
from .._items import OMITTED, ErrorMode, should_raise
from .._verdicts import Verdict
from ..errors import Error, ItemError, SettingError
from ._workers import Workers, map_batches

# Items in a batch for a GPU. That fills an H100 a few times over with Argon2's usual settings.
_GPU_BATCH = 1 << 14

# From the results for a batch to the Arrow arrays that are added to it, by column name.
_ToColumns: TypeAlias = Callable[[list[Any]], dict[str, Any]]


@dataclass(frozen=True)
class Column:
    """Stands for the Dataset's column of this `name`, where an argument could also be one value."""

    name: str


class _Job:
    """Calls one method of the engine on each batch, and adds columns for its results.

    Ray logs the arguments of an operator through `str` and `dataclasses.asdict`. An argument may be a pepper,
    so the arguments are held only in a closure, and no attribute has them.
    """

    def __init__(self, method: str, arguments: dict[str, Any], to_columns: _ToColumns) -> None:
        names = {key: value.name for key, value in arguments.items() if isinstance(value, Column)}

        def call_engine(engine: Engine, columns: dict[str, Any]) -> Any:
            return getattr(engine, method)(**arguments | columns)

        self._column_names, self._call_engine, self._to_columns = names, call_engine, to_columns

    def __call__(self, engine: Engine, batch: Any) -> Any:
        names = self._column_names
        for name in set(names.values()) - set(batch.column_names):
            raise SettingError(f"the Dataset has no column {name!r}")
        columns = {key: batch[name] for key, name in names.items()}
        added = self._to_columns(self._call_engine(engine, columns) if len(batch) else [])
        secrets = {names[key] for key in ("passwords", "pepper", "secret") if key in names}
        batch = batch.drop_columns([name for name in batch.column_names if name in secrets or name in added])
        for name, column in added.items():
            batch = batch.append_column(name, column)
        return batch

    def apply_to(self, dataset: Dataset, workers: Workers | None) -> Dataset:
        """Runs on a row of nulls first, so that a bad name or setting raises here and not on a worker."""
        self._call_engine(Engine("cpu", threads=1), {key: [None] for key in self._column_names})
        return map_batches(dataset, self, workers, _GPU_BATCH)


def _make_hash_job(
    method: str, arguments: dict[str, Any], output: str, hash_type: Any, errors: ErrorMode
) -> _Job:
    must_raise = should_raise(errors)

    def to_columns(results: list[Any]) -> dict[str, Any]:
        causes = [str(result) if isinstance(result, Error) else None for result in results]
        if must_raise:
            # A `BatchError` would carry the other rows' hashes through Ray's error reports.
            for cause in filter(None, causes):
                raise ItemError(f"a row has no hash: {cause}; errors='return' adds a column of such errors")
            return {output: pa.array(results, hash_type)}
        hashes = [None if isinstance(result, Error) else result for result in results]
        return {output: pa.array(hashes, hash_type), "error": pa.array(causes, pa.string())}

    return _Job(method, {**arguments, "errors": "return"}, to_columns)


def _make_verdict_job(method: str, arguments: dict[str, Any], output: str, reason: str) -> _Job:
    if output == reason:
        raise SettingError(f"output and reason must name different columns, but both are {output!r}")

    def to_columns(verdicts: list[Verdict]) -> dict[str, Any]:
        reasons = pa.array([None if verdict else str(verdict) for verdict in verdicts], pa.string())
        return {output: reasons.is_null(), reason: reasons}

    return _Job(method, arguments, to_columns)


def hash(
    dataset: Dataset,
    algorithm: str | Column,
    inputs: str = "input",
    *,
    output: str = "hash",
    errors: ErrorMode = "raise",
    workers: Workers | None = None,
    **parameters: Any,
) -> Dataset:
    """Adds the column `output`, with each row's hash as bytes.

    `inputs` names a column of bytes or of hex. The `parameters` are those of `Engine.hash`, each one value or
    a `Column`. A failed row fails the execution. With `errors="return"` its hash is null instead, and the
    added column `error` has the cause.
    """
    arguments = {"algorithm": algorithm, "inputs": Column(inputs), **parameters}
    return _make_hash_job("hash", arguments, output, pa.binary(), errors).apply_to(dataset, workers)


def verify(
    dataset: Dataset,
    algorithm: str | Column,
    inputs: str = "input",
    hashes: str | None = "hash",
    *,
    output: str = "ok",
    reason: str = "reason",
    workers: Workers | None = None,
    **parameters: Any,
) -> Dataset:
    """Adds the boolean column `output`, and `reason` with the verdict of `Engine.verify` where that is false.

    No other column is looked at unless it is named, as in `difficulty=Column("difficulty")`.
    """
    claimed = OMITTED if hashes is None else Column(hashes)
    arguments = {"algorithm": algorithm, "inputs": Column(inputs), "hashes": claimed, **parameters}
    return _make_verdict_job("verify", arguments, output, reason).apply_to(dataset, workers)


def hash_passwords(
    dataset: Dataset,
    passwords: str = "password",
    *,
    output: str = "phc",
    errors: ErrorMode = "raise",
    workers: Workers | None = None,
    **setting: Any,
) -> Dataset:
    """Replaces the column `passwords` with `output`, a new PHC string. `errors` is as for `hash`.

    The `setting` is as for `Engine.hash_passwords`. Each execution of the Dataset draws new salts.
    """
    arguments = {"passwords": Column(passwords), **setting}
    return _make_hash_job("hash_passwords", arguments, output, pa.string(), errors).apply_to(dataset, workers)


def verify_passwords(
    dataset: Dataset,
    hashes: str = "phc",
    passwords: str = "password",
    *,
    pepper: bytes | str | Column = OMITTED,
    output: str = "ok",
    reason: str = "reason",
    workers: Workers | None = None,
) -> Dataset:
    """Replaces the column `passwords` with `output` and `reason`, which are as for `verify`."""
    arguments = {"hashes": Column(hashes), "passwords": Column(passwords), "pepper": pepper}
    return _make_verdict_job("verify_passwords", arguments, output, reason).apply_to(dataset, workers)


def audit(
    dataset: Dataset,
    hashes: str = "phc",
    *,
    output: str = "ok",
    reason: str = "reason",
    workers: Workers | None = None,
    **setting: Any,
) -> Dataset:
    """Adds `output` and `reason` as `verify` does, from `Engine.audit`. By default it asks for no GPU."""
    job = _make_verdict_job("audit", {"hashes": Column(hashes), **setting}, output, reason)
    return job.apply_to(dataset, workers or Workers(gpus=False))
