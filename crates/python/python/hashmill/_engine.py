"""The object that runs jobs."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping
from typing import Any, ClassVar

from . import _native
from ._items import ItemJobs
from ._prover import ProverJobs
from .errors import DeviceError, SettingError


class Engine(ProverJobs, ItemJobs):
    """Runs jobs on the CPU and on GPUs.

    An engine keeps compiled kernels and memory between jobs, so make one and share it. Any thread may call it
    at any time, and no job holds the GIL. It is pickled as its arguments. In a forked child it starts anew,
    and if its parent had started a GPU, it then warns with `ForkWarning` and uses the CPU.

    Arrays may be of any integer type, order and strides. One of CuPy's, PyTorch's or JAX's on a CUDA GPU is
    worked on there, whatever `devices` says. `instance` names the field and the hash; see `MODULI`.
    Goldilocks needs 64-bit integers, and its results are `uint64`.

    `progress` is `True` for a line on standard error, or a function of how much is done and of the total. It
    is called on the caller's thread, and an exception from it stops the job.

    Args:
        devices: `"auto"`, `"all"`, or names such as `"cpu"`, `"cpu:avx2"`, `"cuda:0"` and `"opencl:1"` with
            commas between them. Under the first two, no driver is started until that pays. The default is
            the environment variable `HASHMILL_DEVICE`, or else `"auto"`.
        threads: The most CPU threads to use; all cores by default.
        max_memory: The most bytes to allocate on each device, and as the CPU's scratch.
        intensity: The percentage of a device's usual batch to have in flight.
        launch_limit: The most seconds that one launch should take.
        settings: Launch settings by name, such as `{"batch": 4096}`. None changes a result.
        max_argon2_memory: The most bytes of memory that an Argon2 item may ask for; 4 GiB by default.
        max_argon2_work: The same for its memory times its passes; 64 GiB by default.
        max_argon2_tag: The same for its tag; 1 MiB by default.
    """

    _has_been_made: ClassVar[bool] = False

    def __init__(
        self,
        devices: str | None = None,
        *,
        threads: int | None = None,
        max_memory: int | None = None,
        intensity: int | None = None,
        launch_limit: float | None = None,
        settings: Mapping[str, int] | None = None,
        max_argon2_memory: int | None = None,
        max_argon2_work: int | None = None,
        max_argon2_tag: int | None = None,
    ) -> None:
        is_default = devices is None
        if is_default:
            devices = os.environ.get("HASHMILL_DEVICE", "").strip() or "auto"
        if not isinstance(devices, str):
            raise TypeError(f"devices must be a string, not {type(devices).__name__}")
        self._arguments: dict[str, Any] = {
            "devices": devices,
            "threads": threads,
            "max_memory": max_memory,
            "intensity": intensity,
            "launch_limit": launch_limit,
            "settings": dict(settings or {}) or None,
            "max_argon2_memory": max_argon2_memory,
            "max_argon2_work": max_argon2_work,
            "max_argon2_tag": max_argon2_tag,
        }
        pairs = ",".join(f"{name}={value}" for name, value in dict(settings or {}).items())
        Engine._has_been_made = True
        try:
            self._core = _native.Core({**self._arguments, "settings": pairs})
        except (SettingError, DeviceError) as error:
            if is_default and devices != "auto":
                error.add_note(f"the environment variable HASHMILL_DEVICE is {devices!r}")
            raise

    @property
    def devices(self) -> list[str]:
        """The names of the devices that a large job would run on. This starts the driver."""
        return self._core.device_names()

    @property
    def threads(self) -> int:
        """How many CPU threads it uses."""
        return self._core.thread_count()

    @property
    def failures(self) -> dict[str, str]:
        """Why each device that is no longer used has failed. The logger `hashmill` is warned of it too."""
        return dict(self._core.failures())

    def release_memory(self) -> None:
        """Frees the memory that earlier jobs have left on the host and the devices."""
        self._core.release_memory()

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self._arguments), ()

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self._arguments.items() if value is not None)
        return f"Engine({', '.join(given)})"
