"""Goldilocks and the byte hashes, against hashlib and Python's integers."""

import hashlib
import itertools
import json
from collections.abc import Callable

import numpy as np
import pytest
from support import matrix

import hashmill
from hashmill import Engine, OutsideFieldError, SettingError, ShapeError, verify_opening

P = (1 << 64) - (1 << 32) + 1
ROOT_OF_ORDER_8 = pow(0x185629DCDA58878C, 1 << 29, P)
GOLDILOCKS = "goldilocks8"
ELEMENTS = np.vstack([np.array([[P - 1, 1 << 63], [1, P - 2]], np.uint64), matrix(6, 2, GOLDILOCKS)])


def multiply(a: list[int], b: list[int]) -> list[int]:
    return [(a[0] * b[0] + 7 * a[1] * b[1]) % P, (a[0] * b[1] + a[1] * b[0]) % P]


def add(a: list[int], b: list[int]) -> list[int]:
    return [(x + y) % P for x, y in zip(a, b, strict=True)]


@pytest.mark.parametrize("field", ["koalabear", "goldilocks"])
def test_sha256_trees_equal_hashlib(engine: Engine, field: str) -> None:
    instance = f"{field}-sha256"
    values, modulus = matrix(8, 19, instance), hashmill.MODULI[instance]
    # A 31-bit element is hashed as its Montgomery word.
    words = values if field == "goldilocks" else ((values.astype(np.int64) << 32) % modulus).astype("<u4")
    nodes = [bytes(32)] * 8 + [hashlib.sha256(row.tobytes()).digest() for row in words]
    for slot in range(7, 0, -1):
        nodes[slot] = hashlib.sha256(nodes[2 * slot] + nodes[2 * slot + 1]).digest()
    tree = engine.commit(values, instance)
    assert (tree.root.dtype, tree.root.tobytes()) == (np.uint8, nodes[1])
    assert nodes[1].hex() in repr(tree)
    assert [node.tobytes() for node in tree.nodes()] == nodes
    assert tree.open(5).to_dict()["path"] == [nodes[slot].hex() for slot in (12, 7, 2)]
    assert engine.fold(nodes[8:], instance).tobytes() == b"".join(nodes[4:8])
    for root in (tree.root, nodes[1], nodes[1].hex()):
        assert verify_opening(tree.open(5), root, 8, 19, instance)
    assert engine.failures == {}


@pytest.mark.parametrize("instance", hashmill.MODULI)
def test_every_instance_opens_through_json(cpu: Engine, instance: str) -> None:
    values = matrix(4, 3, instance)
    tree, lde = cpu.commit(values, instance, blowup=2), cpu.lde(values, 2, instance, bit_reversed=True)
    assert lde.dtype == values.dtype
    assert np.array_equal(cpu.fold(cpu.hash_rows(lde, instance), instance), tree.nodes()[4:8])
    opening = json.loads(json.dumps(tree.open(6).to_dict()))
    assert opening["values"] == lde[6].tolist()
    assert verify_opening(opening, tree.root, 8, 3, instance)
    with pytest.raises(hashmill.MismatchError):
        verify_opening(opening | {"row": 7}, tree.root, 8, 3, instance)
    single = cpu.commit(values[:1], instance)
    assert verify_opening(single.open(0).to_dict(), single.root, 1, 3, instance)


def test_transforms_evaluate_polynomials(engine: Engine) -> None:
    shift, columns = (1 << 50) + 3, ELEMENTS.T.tolist()
    points = [shift * pow(ROOT_OF_ORDER_8, row, P) for row in range(8)]
    expected = [[sum(c * x**i for i, c in enumerate(column)) % P for column in columns] for x in points]
    assert engine.ntt(ELEMENTS, GOLDILOCKS, shift=shift).tolist() == expected
    # NumPy alone would round this list to floats.
    assert engine.ntt(ELEMENTS.tolist(), GOLDILOCKS, shift=shift).tolist() == expected
    out = np.zeros_like(ELEMENTS)
    engine.lde(engine.ntt(ELEMENTS, GOLDILOCKS), 1, GOLDILOCKS, out=out)
    assert np.array_equal(out, engine.ntt(ELEMENTS, GOLDILOCKS, shift=7))


def test_scans_are_over_the_quadratic_extension(engine: Engine) -> None:
    rows, z = ELEMENTS.tolist(), [P - 3, 5]
    for array in (ELEMENTS, np.asfortranarray(ELEMENTS), ELEMENTS.astype(">u8")):
        assert engine.prefix_sum(array, GOLDILOCKS).tolist() == list(itertools.accumulate(rows, add))
    products = engine.prefix_product(ELEMENTS.copy(), GOLDILOCKS, in_place=True)
    assert products.tolist() == list(itertools.accumulate(rows, multiply))
    totals = list(itertools.accumulate(rows[::-1], lambda total, row: add(multiply(total, z), row)))
    quotient, remainder = engine.divide(ELEMENTS, z, GOLDILOCKS)
    assert [remainder.tolist(), *quotient.tolist()] == totals[::-1]


@pytest.mark.parametrize("instance", ["risc0", GOLDILOCKS])
@pytest.mark.parametrize("row", [0, 150_000, 299_999])
def test_a_failed_scan_restores_its_finished_chunks(instance: str, row: int) -> None:
    engine, modulus = Engine("cpu", threads=1), hashmill.MODULI[instance]
    original = matrix(300_000, 2 if instance == GOLDILOCKS else 4, instance)
    original[row, -1] = modulus
    for scan, arguments in (
        (engine.prefix_sum, ()),
        (engine.prefix_product, ()),
        (engine.divide, (original[1],)),
    ):
        array = original.copy()
        with pytest.raises(OutsideFieldError, match=f"^row {row}, column .: {modulus} "):
            scan(array, *arguments, instance, in_place=True)
        assert np.array_equal(array, original)


def test_device_arrays_hold_uint64(gpu: Engine, cpu: Engine) -> None:
    resident = gpu.to_device(ELEMENTS)
    values = gpu.ntt(resident, GOLDILOCKS)
    assert (values.dtype, values.device) == (np.uint64, gpu.devices[0])
    assert np.array_equal(values, cpu.ntt(ELEMENTS, GOLDILOCKS))
    assert gpu.commit(resident, "goldilocks-sha256").open(3) == cpu.commit(
        ELEMENTS, "goldilocks-sha256"
    ).open(3)
    quotient, _ = gpu.divide(gpu.to_device(np.asfortranarray(ELEMENTS)), [3, 4], GOLDILOCKS)
    assert np.array_equal(quotient, cpu.divide(ELEMENTS, [3, 4], GOLDILOCKS)[0])
    assert gpu.prefix_product(resident, GOLDILOCKS, in_place=True) is resident
    assert np.array_equal(resident, cpu.prefix_product(ELEMENTS, GOLDILOCKS))

    outside = gpu.to_device([[1, 2], [3, P]], GOLDILOCKS)
    with pytest.raises(OutsideFieldError, match=f"row 1, column 1: {P} "):
        gpu.prefix_sum(outside, GOLDILOCKS, in_place=True)
    assert np.asarray(outside).tolist() == [[1, 2], [3, P]]
    with pytest.raises(TypeError, match="must hold int32 or uint32, not uint64"):
        gpu.commit(resident)
    with pytest.raises(TypeError, match="must hold uint64, not uint32"):
        gpu.prefix_sum(gpu.to_device([[1, 2]]), GOLDILOCKS, in_place=True, check=False)
    assert gpu.failures == {}


NARROW = matrix(8, 2)
SIGNED = NARROW.astype(np.int64)
OPENING = {"row": 0, "values": [1], "path": ["00" * 32]}
REJECTIONS = [
    (lambda e: e.commit(NARROW, GOLDILOCKS), TypeError, "64-bit integers, such as uint64, not uint32"),
    (lambda e: e.ntt(NARROW.view(np.int16), GOLDILOCKS), TypeError, "not int16"),
    (lambda e: e.to_device(NARROW, GOLDILOCKS), TypeError, "not uint32"),
    (lambda e: e.ntt(ELEMENTS, GOLDILOCKS, out=SIGNED), TypeError, "of uint64; this one holds int64"),
    (lambda e: e.prefix_sum(NARROW, GOLDILOCKS, in_place=True), TypeError, "this one holds uint32"),
    (lambda e: e.commit([[1, 2], [P, 3]], "goldilocks-blake3"), OutsideFieldError, f"row 1, column 0: {P} "),
    (lambda e: e.prefix_sum([[1, -2]], GOLDILOCKS), OutsideFieldError, "row 0, column 1: -2 "),
    (lambda e: e.to_device([1, -2], GOLDILOCKS), OutsideFieldError, "row 1, column 0: -2 "),
    (lambda e: e.commit(ELEMENTS, "babybear-keccak"), OutsideFieldError, f"row 0, column 0: {P - 1} "),
    (lambda e: e.fold([[0, 0, 0, P]] * 2, GOLDILOCKS), OutsideFieldError, "row 0, column 3"),
    (lambda e: e.fold(matrix(2, 32), "babybear-keccak"), TypeError, "must hold uint8, not uint32"),
    (lambda e: e.commit(ELEMENTS, GOLDILOCKS, montgomery=True), SettingError, "only canonical values"),
    (lambda e: e.permute(ELEMENTS, GOLDILOCKS), SettingError, "31-bit field"),
    (lambda e: e.divide(ELEMENTS, [1, 2, 3, 4], GOLDILOCKS), SettingError, "z must be 2 values"),
    (lambda e: e.prefix_sum(ELEMENTS.reshape(4, 4), GOLDILOCKS), ShapeError, "n, 2"),
    (lambda _: verify_opening(OPENING, "abcd", 2, 1, "goldilocks-keccak"), ShapeError, "64 hex digits"),
    (lambda _: verify_opening(OPENING, 32, 2, 1, "goldilocks-keccak"), ShapeError, "must be 32 bytes"),
    (lambda _: verify_opening(OPENING, [0] * 4, 2, 1, GOLDILOCKS), hashmill.InputError, "must hold integers"),
]


@pytest.mark.parametrize(("call", "kind", "message"), REJECTIONS, ids=[each[2] for each in REJECTIONS])
def test_bad_arguments_are_named(cpu: Engine, call: Callable, kind: type, message: str) -> None:
    with pytest.raises(kind, match=message):
        call(cpu)


def test_the_environment_selects_the_default_device(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("HASHMILL_DEVICE", "cpu:scalar")
    assert Engine().devices == ["cpu:scalar"]
    monkeypatch.setenv("HASHMILL_DEVICE", "gpu")
    assert Engine("cpu:scalar").devices == ["cpu:scalar"]
    with pytest.raises(SettingError, match="HASHMILL_DEVICE"):
        Engine()
    monkeypatch.setenv("HASHMILL_DEVICE", "")
    assert repr(Engine()) == "Engine(devices='auto')"
