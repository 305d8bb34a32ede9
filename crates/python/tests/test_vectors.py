"""The known answers of outside references, through the package."""

from collections.abc import Iterable

import numpy as np
import pytest
from support import vectors

import hashmill
from hashmill import Engine

PARAMETERS = ("height", "salt", "secret", "ad", "m", "t", "p", "version")


def check_items(engine: Engine, records: Iterable[dict]) -> None:
    """Items with a secret go in their own batch, since a null in a column of secrets is an error."""
    records = list(records)
    for has_secret in (False, True):
        if batch := [record for record in records if ("secret" in record) == has_secret]:
            check_batch(engine, batch)


def check_batch(engine: Engine, records: list[dict]) -> None:
    columns = {key: [record.get(key) for record in records] for key in ("algo", "input", "hash", *PARAMETERS)}
    if "secret" not in records[0]:
        del columns["secret"]
    algorithms, inputs, hashes = (columns.pop(key) for key in ("algo", "input", "hash"))
    lengths = [len(record["hash"]) // 2 if "salt" in record else None for record in records]
    assert engine.hash(algorithms, inputs, length=lengths, **columns) == list(map(bytes.fromhex, hashes))
    assert engine.verify(algorithms, inputs, hashes, **columns) == ["ok"] * len(records)


def test_every_algorithm_in_one_batch(cpu: Engine) -> None:
    records = vectors("argon2") + vectors("cryptonight") + vectors("bastion")
    assert {record["algo"] for record in records} == {each.name for each in hashmill.algorithms()}
    check_items(cpu, records)


def test_items_on_a_device(gpu: Engine) -> None:
    records = vectors("argon2") + vectors("cryptonight")
    check_items(gpu, (record for record in records if record["algo"] in ("argon2/ninja", "cn/upx2")))


def test_stored_hashes(cpu: Engine) -> None:
    records = vectors("argon2-phc")
    hashes, passwords = ([record[key] for record in records] for key in ("phc", "password"))
    assert cpu.verify_passwords(hashes, passwords) == ["ok"] * len(records)
    assert cpu.verify_passwords(hashes, "wrong") == ["mismatch"] * len(records)


def column_major(record: dict) -> np.ndarray:
    return np.array(record["matrix"], np.int64).reshape((record["rows"], record["cols"]), order="F")


def test_trees(engine: Engine) -> None:
    for record in vectors("poseidon2", "merkle"):
        cells = column_major(record)
        tree = engine.commit(cells)
        assert tree.root.tolist() == record["root"]
        assert tree.nodes()[1:].tolist() == record["nodes"]
        words = (cells << 32) % hashmill.MODULI["risc0"]
        assert engine.commit(words, montgomery=True).root.tolist() == record["root_words"]


def test_the_steps_of_poseidon2(engine: Engine) -> None:
    for record in vectors("poseidon2", "permute"):
        assert engine.permute([record["input"]]).tolist() == [record["output"]]
    for record in vectors("poseidon2", "fold"):
        assert engine.fold([record["left"], record["right"]]).tolist() == [record["digest"]]
    for record in vectors("poseidon2", "rows"):
        assert engine.hash_rows(column_major(record)).tolist() == record["digests"]


@pytest.mark.parametrize("is_resident", [False, True])
def test_scans_and_division(engine: Engine, is_resident: bool) -> None:
    def given(elements: list) -> object:
        array = np.array(elements, np.uint32).reshape(-1, 4)
        return engine.to_device(array) if is_resident and "cpu" not in engine.devices[0] else array

    for record in vectors("poly", "prefix"):
        assert np.asarray(engine.prefix_sum(given(record["input"]))).tolist() == record["sums"]
        assert np.asarray(engine.prefix_product(given(record["input"]))).tolist() == record["products"]
    for record in vectors("poly", "divide"):
        quotient, remainder = engine.divide(given(record["coeffs"]), record["z"])
        assert np.asarray(quotient).tolist() == record["quotient"]
        assert remainder.tolist() == record["remainder"]


@pytest.mark.parametrize(
    ("instance", "root", "log_order", "shift"),
    [("risc0", 137, 27, 3), ("babybear16", 0x1A427A41, 27, 31), ("koalabear16", 0x6AC49F88, 24, 3)],
)
def test_transforms_evaluate_polynomials(
    cpu: Engine, instance: str, root: int, log_order: int, shift: int
) -> None:
    p, coefficients = hashmill.MODULI[instance], [5, 0, 7, 1 << 30, 11, 13, 1, 2]

    def values(log_rows: int, shift: int) -> list[int]:
        points = (shift * pow(root, row << log_order - log_rows, p) for row in range(1 << log_rows))
        return [sum(each * pow(x, power, p) for power, each in enumerate(coefficients)) % p for x in points]

    assert cpu.ntt(coefficients, instance).tolist() == values(3, 1)
    assert cpu.ntt(values(3, 9), instance, inverse=True, shift=9).tolist() == coefficients
    assert cpu.lde(values(3, 1), blowup=4, instance=instance).tolist() == values(5, shift)
    backward = [values(4, 7)[int(f"{row:04b}"[::-1], 2)] for row in range(16)]
    assert cpu.lde(values(3, 1), 2, instance, shift=7, bit_reversed=True).tolist() == backward
