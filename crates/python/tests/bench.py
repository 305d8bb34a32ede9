"""Times the installed package. docs/python.md says what each part measures."""

import argparse
import json
import os
import signal
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import hashmill
from hashmill.argon2 import PasswordHasher

RANDOM = np.random.default_rng()
LOGIN = {"m": 19 << 10, "t": 2, "p": 1}
UNREACHABLE = 1 << 40


def cells(rows: int, columns: int, order: str = "C", instance: str = "risc0") -> np.ndarray:
    shape = (rows, columns) if order == "C" else (columns, rows)
    modulus = hashmill.MODULI[instance]
    array = RANDOM.integers(modulus, size=shape, dtype=np.uint64 if modulus >> 32 else np.uint32)
    return array if order == "C" else array.T


def blobs(count: int, length: int = 80) -> np.ndarray:
    return RANDOM.integers(256, size=(count, length), dtype=np.uint8)


def once(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    del result
    return seconds


def median(call: Callable[[], object], budget: float = 1.0, most: int = 101) -> float:
    """Seconds, as `hashmill bench` takes them: a warm-up, and then at least 3 runs."""
    call()
    times: list[float] = []
    while len(times) < 3 or (len(times) < most and sum(times) < budget):
        times.append(once(call))
    return statistics.median(times)


def timed_job(engine: hashmill.Engine, case: str) -> Callable[[], object]:
    """The call that does what `hashmill bench` times in milliseconds as this `case`."""
    is_goldilocks = case.startswith("goldilocks/")
    lde_instance = "goldilocks8" if is_goldilocks else "babybear16"

    def upload(array: np.ndarray, instance: str) -> Any:
        return array if engine.devices[0].startswith("cpu") else engine.to_device(array, instance)

    def size(text: str, default_columns: int = 4) -> tuple[int, int]:
        bits, _, columns = text.partition("x")
        return 1 << int(bits), int(columns or default_columns)

    match case.removeprefix("goldilocks/").split("/"):
        case ["poseidon2-8" | "poseidon2-12" as name, "commit", text]:
            instance = name.replace("poseidon2-", "goldilocks")
            matrix = cells(*size(text), "F", instance)
            return lambda: engine.commit(matrix, instance)
        case ["bytes", name, "commit", text]:
            instance = f"goldilocks-{name}"
            matrix = cells(*size(text, 32), "F", instance)
            return lambda: engine.commit(matrix, instance)
        case ["poseidon2", instance, "commit" | "commit-pageable", text]:
            matrix = cells(*size(text), "F", instance)
            return lambda: engine.commit(matrix, instance, montgomery=True)
        case ["lde", text, "commit"]:
            matrix = cells(*size(text), "C", lde_instance)
            return lambda: engine.commit(matrix, lde_instance, blowup=2, montgomery=not is_goldilocks)
        case ["lde", text, "row-major" | "column-major" as layout]:
            (rows, columns), order = size(text), "C" if layout == "row-major" else "F"
            values = cells(rows, columns, order, lde_instance)
            matrix = upload(values, lde_instance)
            out = upload(np.zeros((2 * rows, columns), values.dtype, order), lde_instance)
            return lambda: engine.lde(matrix, 2, lde_instance, bit_reversed=True, out=out)
        case ["poly", "prefix-sum" | "prefix-product" as name, text]:
            instance, degree = ("goldilocks8", 2) if is_goldilocks else ("risc0", 4)
            elements = upload(cells(*size(text, degree), "C", instance), instance)
            scan = getattr(engine, name.replace("-", "_"))
            return lambda: scan(elements, instance, montgomery=not is_goldilocks, in_place=True, check=False)
        case ["bastion", "single"]:
            header = blobs(1).tobytes()
            return lambda: engine.hash("bastion", header)
    raise SystemExit(f"there is no case {case}")


def rate(engine: hashmill.Engine, case: str, count: int) -> float:
    """Hashes a second over one whole call, for a case that `hashmill bench` gives in those."""

    def job(count: int) -> Callable[[], object]:
        if case != "argon2id/19m-t2-p1":
            return lambda: engine.search(case, bytes(80), difficulty=UNREACHABLE, count=count)
        passwords = [row.tobytes().hex() for row in blobs(count, 8)]
        return lambda: engine.hash_passwords(passwords, **LOGIN)

    job(count // 8 + 1)()
    return count / once(job(count))


def beside_bench(options: argparse.Namespace, cases: list[str]) -> Iterator[tuple[str, float, float, str]]:
    """For each case the program's figure, ours and their unit."""
    engine = hashmill.Engine(options.device)
    for case in options.cases or cases:
        command = [options.program, "bench", case, "--json", "--device", options.device, "--seconds", "1"]
        lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
        theirs, unit = next((it["value"], it["unit"]) for it in map(json.loads, lines) if it["case"] == case)
        if unit == "ms":
            ours = 1e3 * median(timed_job(engine, case), most=5001)
        else:
            ours = rate(engine, case, min(int(theirs * options.seconds), 1 << 32))
        engine.release_memory()
        yield case, theirs, ours, unit


def large(options: argparse.Namespace) -> None:
    """Large jobs, as a share of the speed of `hashmill bench`."""
    if options.device.startswith("cpu"):
        cases = ["poseidon2/risc0/commit/20x64", "lde/20x64/row-major", "poly/prefix-product/24"]
    else:
        cases = ["poseidon2/risc0/commit-pageable/22x64", "lde/22x64/commit", "lde/22x64/column-major"]
        cases += ["poly/prefix-product/26"]
    print_shares(options, [*cases, "argon2id/19m-t2-p1", "cn-pico", "bastion"])


def goldilocks(options: argparse.Namespace) -> None:
    """The same for Goldilocks and the byte hashes."""
    bits = 18 if options.device.startswith("cpu") else 22
    cases = [f"goldilocks/poseidon2-12/commit/{bits}x64", f"bytes/blake3/commit/{bits}"]
    cases += [f"goldilocks/lde/{bits - 2}x64/{detail}" for detail in ("commit", "column-major")]
    print_shares(options, [*cases, f"goldilocks/poly/prefix-product/{bits + 4}"])


def print_shares(options: argparse.Namespace, cases: list[str]) -> None:
    for case, theirs, ours, unit in beside_bench(options, cases):
        share = theirs / ours if unit == "ms" else ours / theirs
        print(f"{case:40} {ours:12.5g} {unit:3} against {theirs:12.5g} {share:7.1%}")


def calls(options: argparse.Namespace) -> None:
    """What a call adds to the least jobs of `hashmill bench`."""
    cases = ["bastion/single", "poseidon2/risc0/commit/1x4", "lde/1x4/row-major", "poly/prefix-product/1"]
    for case, theirs, ours, _ in beside_bench(options, cases):
        print(f"{case:40} {1e3 * ours:8.1f} µs, of which {1e3 * (ours - theirs):.1f} are added")


def columns(options: argparse.Namespace) -> None:
    """The quickest items from each kind of column, where reading them is most of the work."""
    import pandas as pd

    engine, count = hashmill.Engine(options.device), 1_000_003
    rows, stored = blobs(count), pd.Series([PasswordHasher(1, 8, 1).hash("password")] * count)
    listed, hashes = rows.view("V80")[:, 0].tolist(), engine.hash("bastion", rows)
    in_hex = pd.Series(map(bytes.hex, listed))
    for name, call in {
        "hash, rows": lambda: engine.hash("bastion", rows),
        "hash, list": lambda: engine.hash("bastion", listed),
        "verify, rows": lambda: engine.verify("bastion", rows, hashes),
        "verify, hex in pandas": lambda: engine.verify("bastion", in_hex, hashes),
        "audit, pandas": lambda: engine.audit(stored),
    }.items():
        print(f"{name:24} {count / median(call, 0) / 1e6:6.2f} million a second")


def login(options: argparse.Namespace) -> None:
    """`PasswordHasher.verify` at the default setting, in turns with argon2-cffi's."""
    import argon2

    hashers = PasswordHasher(), argon2.PasswordHasher()
    stored = hashers[0].hash("password")
    turns = [[once(lambda it=it: it.verify(stored, "password")) for it in hashers] for _ in range(21)]
    ours, theirs = (1e3 * statistics.median(times) for times in zip(*turns, strict=True))
    print(f"verify {ours:.1f} ms against {theirs:.1f} ms: {theirs / ours:.2f} times as fast")


def interrupt(options: argparse.Namespace) -> None:
    """The time from Ctrl-C to `KeyboardInterrupt`."""
    engine, delay = hashmill.Engine(options.device), 0.5
    long_calls = {
        "search": lambda: engine.search("cn/0", bytes(76), difficulty=UNREACHABLE),
        "hash": lambda: engine.hash("cn-heavy/0", [b""] * 1_000_000),
        "commit": lambda: engine.commit(np.broadcast_to(np.uint32(1), (1 << 20, 1 << 16))),
        "login": lambda: PasswordHasher(time_cost=1000).hash("password"),
    }
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name, call in long_calls.items():
        start = time.perf_counter()
        threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            call()
        except KeyboardInterrupt:
            print(f"{name:8} {1e3 * (time.perf_counter() - start - delay):.0f} ms")


def cluster(options: argparse.Namespace) -> None:
    """Ray on two nodes of one core, beside one process with two threads."""
    from cluster import two_nodes

    setting = {"salt": bytes(16), "m": 64 << 10, "t": 3, "p": 4}
    engine = hashmill.Engine("cpu", threads=2)

    def alone(count: int) -> float:
        return count / once(lambda: engine.hash("argon2id", blobs(count, 16), **setting))

    before = alone(256)
    inputs = [row.tobytes() for row in blobs(int(before * options.seconds), 16)]
    with tempfile.TemporaryDirectory() as os.environ["RAY_TMPDIR"], two_nodes():
        import ray

        from hashmill import ray as many

        def hashed(inputs: list[bytes]) -> Any:
            dataset = ray.data.from_items([{"input": each} for each in inputs], override_num_blocks=16)
            return many.hash(dataset, "argon2id", **setting).take_all()

        hashed(inputs[:32])
        ours = len(inputs) / once(lambda: hashed(inputs))
    theirs = (before + alone(256)) / 2
    print(f"{len(inputs)} hashes at {ours:.1f} H/s against {theirs:.1f}: {ours / theirs:.1%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (large, goldilocks, calls, columns, login, interrupt, cluster)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("cases", nargs="*", help="names of `hashmill bench`, in place of the usual ones")
    parser.add_argument("--program", default="hashmill", help="the command line, to compare with")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=4, help="how long a batch or a search should last")
    arguments = parser.parse_intermixed_args()
    parts[arguments.part](arguments)
