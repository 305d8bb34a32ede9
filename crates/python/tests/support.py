"""What the tests share."""

import functools
import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import hashmill

REPOSITORY = Path(__file__).resolve().parents[3]
CHEAP = {"m": 64, "t": 1, "p": 1}


def vectors(name: str, kind: str | None = None) -> list[dict[str, Any]]:
    lines = (REPOSITORY / "crates/hashmill/tests/vectors" / f"{name}.jsonl").read_text().splitlines()
    found = [record for record in map(json.loads, lines) if record.get("kind") == kind]
    assert found
    return found


def matrix(rows: int, columns: int, instance: str = "risc0") -> np.ndarray:
    random = np.random.default_rng([rows, columns])
    modulus = hashmill.MODULI[instance]
    return random.integers(modulus, size=(rows, columns), dtype=np.uint64 if modulus >> 32 else np.uint32)


@functools.cache
def device_names() -> list[str]:
    """Those present, or those that HASHMILL_TEST_DEVICES names, without the CPU."""
    wanted = os.environ.get("HASHMILL_TEST_DEVICES", "cuda,opencl").split(",")
    return [device.name for device in hashmill.devices() if device.name.startswith(tuple(wanted))]


def first_device() -> str:
    if not device_names():
        assert not os.environ.get("CI"), "the checks need an OpenCL driver"
        pytest.skip("there is no CUDA or OpenCL device")
    return device_names()[0]


def run_examples(*libraries: str) -> int:
    """Runs the manual's examples in order, and counts them. Those for Ray and PyTorch run only if named."""
    examples = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/python.md").read_text(), re.DOTALL)
    absent = tuple(f"import {name}\n" for name in ("ray", "torch") if name not in libraries)
    chosen, names = [each for each in examples if not each.startswith(absent)], {}
    for example in chosen:
        exec(example, names)
    return len(chosen)


def start_python(script: str, *arguments: str) -> "subprocess.Popen[str]":
    command = [sys.executable, "-u", "-c", textwrap.dedent(script), *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def output_of(script: str, *arguments: str) -> str:
    """What a fresh interpreter prints. It must end well, and in time."""
    with start_python(script, *arguments) as process:
        try:
            out, errors = process.communicate(timeout=200)
        finally:
            process.kill()
    assert process.returncode == 0, errors
    return out
