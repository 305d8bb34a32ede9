"""What there is to choose from."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from . import _native

MODULI: Mapping[str, int] = MappingProxyType(dict(_native.instances()))
"""The prime of each instance's field, by the instance's name."""


class Algorithm(NamedTuple):
    """A hash function for items. `memory` is the bytes that a proof of work takes, and else `None`."""

    name: str
    aliases: list[str]
    memory: int | None


class Device(NamedTuple):
    """A device, by the `name` that `Engine` takes. `is_gpu` is false for a CPU behind an OpenCL driver."""

    name: str
    model: str
    memory: int
    is_gpu: bool


def algorithms() -> list[Algorithm]:
    """Every algorithm that `Engine.hash` knows."""
    return [Algorithm(*each) for each in _native.algorithms()]


def devices() -> list[Device]:
    """The usable CUDA and OpenCL devices. This starts their drivers, which a later fork cannot inherit."""
    return [Device(*each) for each in _native.devices()]


def difficulty(algorithm: str, hash: bytes) -> int | float:
    """The highest difficulty that a share's `hash` meets, by which a pool spots a block."""
    return _native.difficulty(algorithm, bytes(memoryview(hash)))
