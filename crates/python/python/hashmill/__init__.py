"""NTTs, Merkle trees and memory-hard hashes on CUDA, OpenCL and CPU SIMD.

An `Engine` runs every job: Merkle commitments, transforms and scans on arrays, and Argon2, CryptoNight
and Bastion on columns of items. `hashmill.argon2` stands in for argon2-cffi, and `hashmill.ray` spreads jobs
over a cluster.
"""

from . import _process
from ._catalog import MODULI, Algorithm, Device, algorithms, devices, difficulty
from ._engine import Engine
from ._items import Hit
from ._merkle import Opening, Tree, verify_opening
from ._native import VERSION, DeviceArray
from ._verdicts import Verdict, Verdicts
from .errors import (
    BatchError,
    DeviceError,
    Error,
    ForkWarning,
    InputError,
    InternalError,
    ItemError,
    LimitError,
    MismatchError,
    OutOfMemoryError,
    OutsideFieldError,
    SettingError,
    ShapeError,
)

__version__ = VERSION
__all__ = [
    "MODULI",
    "Algorithm",
    "BatchError",
    "Device",
    "DeviceArray",
    "DeviceError",
    "Engine",
    "Error",
    "ForkWarning",
    "Hit",
    "InputError",
    "InternalError",
    "ItemError",
    "LimitError",
    "MismatchError",
    "Opening",
    "OutOfMemoryError",
    "OutsideFieldError",
    "SettingError",
    "ShapeError",
    "Tree",
    "Verdict",
    "Verdicts",
    "algorithms",
    "devices",
    "difficulty",
    "verify_opening",
]

_process.install_hooks()
