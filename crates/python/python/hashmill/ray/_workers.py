"""Giving each of Ray's workers an engine."""

from __future__ import annotations

import functools
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import ray
from ray.data import ActorPoolStrategy, Dataset, TaskPoolStrategy

from .._catalog import devices
from .._engine import Engine
from ..errors import SettingError

# From an engine and a batch, which is an Arrow table, to another batch.
Step: TypeAlias = Callable[[Engine, Any], Any]


@dataclass(frozen=True, kw_only=True)
class Workers:
    """What Ray is asked for.

    Args:
        gpus: Whether each worker has a GPU of its own. By default it does if the cluster has any.
        cpus: The cores that a worker reserves, which are its engine's threads. By default a worker on the CPU
            reserves one. One with a GPU reserves none, which leaves them to the stages that feed it.
        limit: The most workers at once.
        batch_size: Rows in each call of the engine; by default a block of the Dataset, or 16,384 for a GPU.
        device: The engine's device. By default it is `"cpu"`, or the one GPU that Ray lets a worker see.
        engine: Further arguments for each `Engine`.
    """

    gpus: bool | None = None
    cpus: int | None = None
    limit: int | None = None
    batch_size: int | None = None
    device: str | None = None
    engine: Mapping[str, Any] = field(default_factory=dict)


def find_visible_gpu() -> str:
    """The first GPU of this process, on any back end."""
    for device in devices():
        if device.is_gpu:
            return device.name
    raise SettingError(
        "Ray gave this worker a GPU, but neither CUDA nor OpenCL finds one; `hashmill devices` says why"
    )


@functools.lru_cache(maxsize=1)
def engine_of(arguments: bytes) -> Engine:
    """Ray runs task after task in one process, and they all get this engine."""
    keywords = pickle.loads(arguments)
    return Engine(**{**keywords, "devices": keywords["devices"] or find_visible_gpu()})


def engine_arguments(workers: Workers, has_gpu: bool) -> bytes:
    """They are pickled here so that they can be a key, which `engine_of` takes."""
    threads = workers.cpus or (None if has_gpu else 1)
    device = workers.device or (None if has_gpu else "cpu")
    return pickle.dumps({"devices": device, "threads": threads, **workers.engine})


class _OnGpu:
    """An actor, since Ray ends the process of a task that had a GPU, and its kernels with it."""

    def __init__(self, step: Step, arguments: bytes) -> None:
        self._step, self._engine = step, engine_of(arguments)

    def __call__(self, batch: Any) -> Any:
        return self._step(self._engine, batch)


def gpus_in_cluster() -> int:
    if not ray.is_initialized():
        ray.init()
    return int(ray.cluster_resources().get("GPU", 0))


def map_batches(dataset: Dataset, step: Step, workers: Workers | None, gpu_batch: int) -> Dataset:
    """Has a worker's engine do `step` on each batch. Ray insists on a size of batch for a GPU."""
    workers = workers or Workers()
    if workers.cpus is not None and workers.cpus < 1:
        raise SettingError("cpus must be at least 1")
    gpus = 0 if workers.gpus is False else gpus_in_cluster()
    has_gpu = bool(gpus or workers.gpus)
    arguments = engine_arguments(workers, has_gpu)
    common = {
        "batch_format": "pyarrow",
        "batch_size": workers.batch_size or (gpu_batch if has_gpu else None),
    }
    if has_gpu:
        # A GPU starts slowly, so all that are there start at once. A cluster that grows gets more workers.
        first = max(1, min(gpus, workers.limit or gpus))
        pool = ActorPoolStrategy(min_size=1, max_size=workers.limit, initial_size=first)
        resources = {"num_gpus": 1, "num_cpus": workers.cpus or 0}
        return dataset.map_batches(
            _OnGpu, fn_constructor_args=(step, arguments), compute=pool, **resources, **common
        )

    # Tasks, since actors that held every core would leave none for reading the Dataset.
    def hashmill(batch: Any) -> Any:
        return step(engine_of(arguments), batch)

    tasks = TaskPoolStrategy(size=workers.limit)
    return dataset.map_batches(hashmill, compute=tasks, num_cpus=workers.cpus or 1, **common)
